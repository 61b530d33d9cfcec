cmake_minimum_required(VERSION 3.25)
project(toy_device LANGUAGES CXX)

find_package(Tenon 1.0 REQUIRED)
find_package(Threads REQUIRED)

tenon_add_plugin(toy_device)
target_link_libraries(toy_device PRIVATE Threads::Threads)
