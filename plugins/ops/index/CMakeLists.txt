cmake_minimum_required(VERSION 3.25)
project(tenon_index LANGUAGES CXX)

find_package(Tenon REQUIRED)
tenon_add_plugin(tenon_index)

add_subdirectory(../../support/selection support_selection)
target_link_libraries(tenon_index PRIVATE Tenon::selection)

add_subdirectory(../../support/numerics support_numerics)
target_link_libraries(tenon_index PRIVATE Tenon::numerics)
