# Matrix products through cuBLASLt, their epilogues, and the choice among ways to compute one: what
# linalg's and nn's CUDA kernels share. Without a toolkit there is no target Tenon::cublas.
add_subdirectory(../cuda support_cuda)
if(TARGET tenon_cublas OR NOT TARGET Tenon::cuda OR NOT TARGET CUDA::cublasLt)
  return()
endif()

add_library(tenon_cublas STATIC cublas/epilogue.cpp cublas/method.cpp cublas/product.cpp)
add_library(Tenon::cublas ALIAS tenon_cublas)
target_include_directories(tenon_cublas PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tenon_cublas PUBLIC Tenon::cuda CUDA::cublasLt)
set_target_properties(tenon_cublas PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  CXX_SCAN_FOR_MODULES OFF
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON)
tenon_embed_kernels(tenon_cublas)
