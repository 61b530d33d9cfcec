cmake_minimum_required(VERSION 3.25)
project(tenon_sort LANGUAGES CXX)

find_package(Tenon REQUIRED)
tenon_add_plugin(tenon_sort)

add_subdirectory(../../support/selection support_selection)
target_link_libraries(tenon_sort PRIVATE Tenon::selection)
