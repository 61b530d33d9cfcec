cmake_minimum_required(VERSION 3.25)
project(tenon_reduce LANGUAGES CXX)

find_package(Tenon REQUIRED)
tenon_add_plugin(tenon_reduce)

add_subdirectory(../../support/simd support_simd)
target_link_libraries(tenon_reduce PRIVATE Tenon::simd)
target_include_directories(tenon_reduce PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})

add_subdirectory(../../support/numerics support_numerics)
target_link_libraries(tenon_reduce PRIVATE Tenon::numerics)
