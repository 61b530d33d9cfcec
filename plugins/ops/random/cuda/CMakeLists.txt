cmake_minimum_required(VERSION 3.25)
project(tenon_random_cuda LANGUAGES CXX)

find_package(Tenon REQUIRED)
add_subdirectory(../../../support/cuda support_cuda)
if(NOT TARGET Tenon::cuda)
  return()
endif()

tenon_add_plugin(tenon_random_cuda)
tenon_embed_kernels(tenon_random_cuda ../generator.hpp distributions.cuh)
target_link_libraries(tenon_random_cuda PRIVATE Tenon::cuda)
