cmake_minimum_required(VERSION 3.25)
project(tenon_creation_cuda LANGUAGES CXX)

find_package(Tenon REQUIRED)
add_subdirectory(../../../support/cuda support_cuda)
if(NOT TARGET Tenon::cuda)
  return()
endif()

tenon_add_plugin(tenon_creation_cuda)
tenon_embed_kernels(tenon_creation_cuda)
target_link_libraries(tenon_creation_cuda PRIVATE Tenon::cuda)
