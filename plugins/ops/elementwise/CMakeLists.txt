cmake_minimum_required(VERSION 3.25)
project(tenon_elementwise LANGUAGES CXX)

find_package(Tenon REQUIRED)
add_subdirectory(../../support/simd support_simd)

tenon_add_plugin(tenon_elementwise)
target_link_libraries(tenon_elementwise PRIVATE Tenon::simd)
target_include_directories(tenon_elementwise PRIVATE .)

add_subdirectory(../../support/numerics support_numerics)
target_link_libraries(tenon_elementwise PRIVATE Tenon::numerics)
