cmake_minimum_required(VERSION 3.25)
project(tenon_linalg LANGUAGES CXX)

find_package(Tenon REQUIRED)
add_subdirectory(../../support/gemm support_gemm)
add_subdirectory(../../support/selection support_selection)

tenon_add_plugin(tenon_linalg)
target_link_libraries(tenon_linalg PRIVATE Tenon::gemm Tenon::selection)
