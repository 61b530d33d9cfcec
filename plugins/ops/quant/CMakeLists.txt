cmake_minimum_required(VERSION 3.25)
project(tenon_quant LANGUAGES CXX)

find_package(Tenon REQUIRED)
add_subdirectory(../../support/selection support_selection)
add_subdirectory(../../support/simd support_simd)

tenon_add_plugin(tenon_quant)
target_include_directories(tenon_quant PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tenon_quant PRIVATE Tenon::selection Tenon::simd)

# A fused multiply-add where a processor has one would round some results to another integer.
target_compile_options(tenon_quant PRIVATE -ffp-contract=off)
