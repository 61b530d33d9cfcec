cmake_minimum_required(VERSION 3.25)
project(gates LANGUAGES CXX)

find_package(Tenon 1.0 REQUIRED)

tenon_add_plugin(gates)
