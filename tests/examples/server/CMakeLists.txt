cmake_minimum_required(VERSION 3.25)
project(example_server LANGUAGES CXX)

find_package(Tenon 1.0 REQUIRED)
find_package(Threads REQUIRED)

add_library(scoring_service STATIC service.cpp worker_pool.cpp)
target_link_libraries(scoring_service PUBLIC Tenon::core Threads::Threads)

add_executable(example_server main.cpp)
target_link_libraries(example_server PRIVATE scoring_service)
