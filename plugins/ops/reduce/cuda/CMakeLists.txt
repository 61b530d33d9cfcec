cmake_minimum_required(VERSION 3.25)
project(tenon_reduce_cuda LANGUAGES CXX)

find_package(Tenon REQUIRED)
add_subdirectory(../../../support/cuda support_cuda)
if(NOT TARGET Tenon::cuda)
  return()
endif()

tenon_enable_nvcc()
tenon_add_plugin(tenon_reduce_cuda)
tenon_add_cub_kernels(tenon_reduce_cuda)
tenon_embed_kernels(tenon_reduce_cuda)
target_link_libraries(tenon_reduce_cuda PRIVATE Tenon::cuda)
