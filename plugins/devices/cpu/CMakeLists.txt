cmake_minimum_required(VERSION 3.25)
project(tenon_cpu LANGUAGES CXX)

find_package(Tenon REQUIRED)
find_package(TBB CONFIG REQUIRED)
add_subdirectory(../../support/simd support_simd)

tenon_add_plugin(tenon_cpu)
target_link_libraries(tenon_cpu PRIVATE Tenon::simd TBB::tbb)
