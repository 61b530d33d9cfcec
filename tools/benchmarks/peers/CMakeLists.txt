# Tenon's side of `tools/dev bench`. The script builds libtorch's side against the installed wheel.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/benchmarks)
set(TENON_PLUGIN_DIRECTORY ${PROJECT_BINARY_DIR}/benchmarks)

tenon_add_plugin(acme_cube acme_cube.cpp)

find_package(Threads REQUIRED)
add_executable(tenon_contender tenon_contender.cpp)
target_link_libraries(tenon_contender PRIVATE Tenon::core Tenon::ops_elementwise Threads::Threads)

add_custom_target(contenders)
add_dependencies(contenders acme_cube plugins tenon_contender)
