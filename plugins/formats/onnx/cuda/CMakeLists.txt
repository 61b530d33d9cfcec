cmake_minimum_required(VERSION 3.25)
project(tenon_onnx_cuda LANGUAGES CXX)

find_package(Tenon REQUIRED)
add_subdirectory(../../../support/cuda support_cuda)
if(NOT TARGET Tenon::cuda)
  return()
endif()

tenon_add_plugin(tenon_onnx_cuda)
tenon_embed_kernels(tenon_onnx_cuda)
target_link_libraries(tenon_onnx_cuda PRIVATE Tenon::cuda)
