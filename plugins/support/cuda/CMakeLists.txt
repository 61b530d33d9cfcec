# What the CUDA device and its kernels share. Without a toolkit there is no target Tenon::cuda, and
# a folder that needs it returns early.
option(TENON_CUDA "Build the CUDA plugins, if there is a toolkit" ON)
if(TARGET tenon_cuda_support OR NOT TENON_CUDA)
  return()
endif()

find_package(CUDAToolkit 13 QUIET GLOBAL)
if(NOT CUDAToolkit_FOUND)
  return()
endif()

include(TenonCuda.cmake)

add_library(tenon_cuda_support STATIC cuda/copy.cpp cuda/gpu.cpp cuda/walk.cpp)
add_library(Tenon::cuda ALIAS tenon_cuda_support)
target_include_directories(tenon_cuda_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tenon_cuda_support PUBLIC Tenon::sdk CUDA::cudart PRIVATE ${CMAKE_DL_LIBS})
target_compile_features(tenon_cuda_support PUBLIC cxx_std_20)
set_target_properties(tenon_cuda_support PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  CXX_SCAN_FOR_MODULES OFF
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON)
tenon_embed_kernels(tenon_cuda_support)
