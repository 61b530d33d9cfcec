find_package(benchmark CONFIG QUIET)
if(NOT benchmark_FOUND)
  return()
endif()

add_executable(overhead_benchmark overhead.cpp)
target_link_libraries(overhead_benchmark PRIVATE
  Tenon::core Tenon::ops_elementwise benchmark::benchmark_main)
add_dependencies(overhead_benchmark tenon_cpu tenon_elementwise)
