cmake_minimum_required(VERSION 3.25)
project(tenon_mxnet LANGUAGES CXX)

find_package(Tenon REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
add_subdirectory(../../support/npy support_npy)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
tenon_add_plugin(tenon_mxnet ${sources})
target_include_directories(tenon_mxnet PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tenon_mxnet PRIVATE nlohmann_json::nlohmann_json Tenon::npy)

# Two units compile fastest, and so does code for size: little of it touches the elements of a run.
set_target_properties(tenon_mxnet PROPERTIES UNITY_BUILD_BATCH_SIZE 12)
target_compile_options(tenon_mxnet PRIVATE $<$<CONFIG:Release>:-Os>)

add_subdirectory(../../support/numerics support_numerics)
target_link_libraries(tenon_mxnet PRIVATE Tenon::numerics)
