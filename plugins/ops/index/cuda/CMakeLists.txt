cmake_minimum_required(VERSION 3.25)
project(tenon_index_cuda LANGUAGES CXX)

find_package(Tenon REQUIRED)
add_subdirectory(../../../support/cuda support_cuda)
if(NOT TARGET Tenon::cuda)
  return()
endif()

tenon_add_plugin(tenon_index_cuda)
tenon_embed_kernels(tenon_index_cuda)
target_link_libraries(tenon_index_cuda PRIVATE Tenon::cuda)
