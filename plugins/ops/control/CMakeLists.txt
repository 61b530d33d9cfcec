cmake_minimum_required(VERSION 3.25)
project(tenon_control LANGUAGES CXX)

find_package(Tenon REQUIRED)
tenon_add_plugin(tenon_control)
target_compile_definitions(tenon_control PRIVATE TENON_REQUIRED_ABI="1.1")
