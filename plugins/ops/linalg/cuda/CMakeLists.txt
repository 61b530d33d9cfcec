cmake_minimum_required(VERSION 3.25)
project(tenon_linalg_cuda LANGUAGES CXX)

find_package(Tenon REQUIRED)
add_subdirectory(../../../support/cublas support_cublas)
if(NOT TARGET Tenon::cublas)
  return()
endif()

tenon_add_plugin(tenon_linalg_cuda)
target_link_libraries(tenon_linalg_cuda PRIVATE Tenon::cublas)
tenon_embed_kernels(tenon_linalg_cuda)
