cmake_minimum_required(VERSION 3.25)
project(tenon_nn LANGUAGES CXX)

find_package(Tenon REQUIRED)
add_subdirectory(../../support/gemm support_gemm)
add_subdirectory(../../support/numerics support_numerics)
add_subdirectory(../../support/simd support_simd)

# The folders are subjects, but for two that are plugins of their own.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp */*.cpp)
list(FILTER sources EXCLUDE REGEX "^(cuda|onednn)/")
tenon_add_plugin(tenon_nn ${sources})
target_include_directories(tenon_nn PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tenon_nn PRIVATE Tenon::gemm Tenon::numerics Tenon::simd)

add_subdirectory(onednn)
