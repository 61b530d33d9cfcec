if(NOT TARGET tenon_cuda)
  add_test(NAME cuda_gpu_tests COMMAND ${CMAKE_COMMAND} -E echo "no GPU: built without CUDA")
  set_tests_properties(cuda_gpu_tests PROPERTIES SKIP_REGULAR_EXPRESSION "no GPU: ")
  return()
endif()

find_package(dlpack CONFIG REQUIRED)
tenon_add_plugin(cuda_third_party plugins/third_party.cpp)

file(GLOB case_sources CONFIGURE_DEPENDS cases/*.cpp)
add_library(cuda_cases STATIC ${case_sources})
target_include_directories(cuda_cases PUBLIC .)
target_link_libraries(cuda_cases PUBLIC test_support)
add_dependencies(cuda_cases cuda_third_party tenon_cpu tenon_cuda)
foreach(family IN ITEMS creation elementwise index layout random reduce sort)
  add_dependencies(cuda_cases tenon_${family} tenon_${family}_cuda)
endforeach()

# These need no GPU: the program exports a stand-in for CUDA's runtime, which the plugins bind to.
tenon_add_test(cuda_tests)
target_link_libraries(cuda_tests PRIVATE cuda_cases CUDA::toolkit)
target_link_options(cuda_tests PRIVATE
  LINKER:--export-dynamic-symbol=cu*,--export-dynamic-symbol=__cuda*)

if(TENON_NVCC_WORKS)
  target_sources(cuda_tests PRIVATE cub/dispatch_test.cpp cub/sort_key_test.cpp)
  target_include_directories(cuda_tests PRIVATE ${PROJECT_SOURCE_DIR}/plugins/ops/sort/cuda/cub)
endif()

# With stand-ins for cuDNN and cuBLASLt too, it follows whole networks.
if(TARGET tenon_nn_cuda)
  set(example ${PROJECT_SOURCE_DIR}/tests/examples/train)
  file(GLOB library_sources CONFIGURE_DEPENDS libraries/*.cpp)
  target_sources(cuda_tests PRIVATE ${library_sources} ${example}/network.cpp ${example}/stripes.cpp)
  target_include_directories(cuda_tests SYSTEM PRIVATE ${CUDNN_INCLUDE_DIR})
  target_link_libraries(cuda_tests PRIVATE Tenon::ops Tenon::train)
  add_dependencies(cuda_tests plugins)
endif()

add_subdirectory(gpu)
