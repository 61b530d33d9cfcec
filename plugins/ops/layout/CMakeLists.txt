cmake_minimum_required(VERSION 3.25)
project(tenon_layout LANGUAGES CXX)

find_package(Tenon REQUIRED)
tenon_add_plugin(tenon_layout)

add_subdirectory(../../support/selection support_selection)
target_link_libraries(tenon_layout PRIVATE Tenon::selection)
