cmake_minimum_required(VERSION 3.25)
project(tenon_numpy LANGUAGES CXX)

find_package(Tenon REQUIRED)
add_subdirectory(../../support/npy support_npy)

tenon_add_plugin(tenon_numpy)
target_link_libraries(tenon_numpy PRIVATE Tenon::npy)
