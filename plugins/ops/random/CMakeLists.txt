cmake_minimum_required(VERSION 3.25)
project(tenon_random LANGUAGES CXX)

find_package(Tenon REQUIRED)
tenon_add_plugin(tenon_random)

# A fused multiply-add would round differently from the other devices.
target_compile_options(tenon_random PRIVATE -ffp-contract=off)

add_subdirectory(../../support/numerics support_numerics)
target_link_libraries(tenon_random PRIVATE Tenon::numerics)
