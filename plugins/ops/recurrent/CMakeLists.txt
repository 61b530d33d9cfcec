cmake_minimum_required(VERSION 3.25)
project(tenon_recurrent LANGUAGES CXX)

find_package(Tenon REQUIRED)
add_subdirectory(../../support/gemm support_gemm)
add_subdirectory(../../support/simd support_simd)

tenon_add_plugin(tenon_recurrent)
target_include_directories(tenon_recurrent PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tenon_recurrent PRIVATE Tenon::gemm Tenon::simd)
