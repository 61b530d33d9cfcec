cmake_minimum_required(VERSION 3.25)
project(tenon_optim LANGUAGES CXX)

find_package(Tenon REQUIRED)
tenon_add_plugin(tenon_optim)

add_subdirectory(../../support/numerics support_numerics)
target_link_libraries(tenon_optim PRIVATE Tenon::numerics)
