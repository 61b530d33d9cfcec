add_executable(gpu_bench gpu_bench.cpp)
target_link_libraries(gpu_bench PRIVATE Tenon::core)
