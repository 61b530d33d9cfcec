# Highway, dispatched at run time between the baseline, AVX2 and AVX-512. Each further target would
# add to every build, and serve only processors that have one of these too.
if(TARGET tenon_simd)
  return()
endif()

find_package(hwy CONFIG REQUIRED GLOBAL)

add_library(tenon_simd INTERFACE)
add_library(Tenon::simd ALIAS tenon_simd)
target_include_directories(tenon_simd INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(tenon_simd INTERFACE hwy::hwy)
target_compile_definitions(tenon_simd INTERFACE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_AVX3_ZEN4|HWY_AVX3_SPR|HWY_AVX10_2)")
