cmake_minimum_required(VERSION 3.25)
project(tenon_trees LANGUAGES CXX)

find_package(Tenon REQUIRED)
tenon_add_plugin(tenon_trees)
