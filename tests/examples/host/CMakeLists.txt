cmake_minimum_required(VERSION 3.25)
project(first_host LANGUAGES CXX)

find_package(Tenon 1.0 REQUIRED)

add_executable(first_host main.cpp)
target_link_libraries(first_host PRIVATE Tenon::ops)
