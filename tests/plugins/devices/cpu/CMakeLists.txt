find_package(TBB CONFIG REQUIRED)

tenon_add_test(cpu_test tenon_cpu tenon_elementwise)

# The threads and the allocator are tested directly, as no operator shows all that they promise.
set(device ${PROJECT_SOURCE_DIR}/plugins/devices/cpu)
target_sources(cpu_test PRIVATE
  ${device}/allocator.cpp ${device}/system_memory.cpp ${device}/thread_pool.cpp)
target_include_directories(cpu_test PRIVATE ${device})
target_link_libraries(cpu_test PRIVATE Tenon::simd TBB::tbb)
