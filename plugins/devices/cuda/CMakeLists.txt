cmake_minimum_required(VERSION 3.25)
project(tenon_cuda LANGUAGES CXX)

find_package(Tenon REQUIRED)
add_subdirectory(../../support/cuda support_cuda)
if(NOT TARGET Tenon::cuda)
  return()
endif()
