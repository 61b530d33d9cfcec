# A float32 matrix product over packed weights, for the families whose kernels are built on one.
if(TARGET tenon_gemm)
  return()
endif()

add_subdirectory(../simd support_simd)

add_library(tenon_gemm STATIC block.cpp dots_simd.cpp gemm.cpp panel_simd.cpp weights.cpp)
add_library(Tenon::gemm ALIAS tenon_gemm)
target_include_directories(tenon_gemm PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(tenon_gemm PUBLIC Tenon::sdk PRIVATE Tenon::simd)
target_compile_features(tenon_gemm PUBLIC cxx_std_20)
set_target_properties(tenon_gemm PROPERTIES
  CXX_SCAN_FOR_MODULES OFF
  CXX_VISIBILITY_PRESET hidden
  POSITION_INDEPENDENT_CODE ON
  UNITY_BUILD OFF
  VISIBILITY_INLINES_HIDDEN ON)
