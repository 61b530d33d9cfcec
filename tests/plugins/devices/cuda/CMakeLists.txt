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
add_dependencies(cuda_cases cuda_third_party plugins)

add_library(cuda_stand_in OBJECT
  stand_in/allocations.cpp stand_in/devices.cpp stand_in/streams.cpp)
target_include_directories(cuda_stand_in PUBLIC .)
target_link_libraries(cuda_stand_in PUBLIC CUDA::toolkit)
set_target_properties(cuda_stand_in PROPERTIES POSITION_INDEPENDENT_CODE ON)

# These need no GPU: the program exports a stand-in for CUDA's runtime, which the plugins bind to.
tenon_add_test(cuda_tests)
target_link_libraries(cuda_tests PRIVATE cuda_cases cuda_stand_in)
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
  target_sources(cuda_stand_in PRIVATE stand_in/library_stand_in.cpp)
  target_include_directories(cuda_stand_in SYSTEM PRIVATE ${CUDNN_INCLUDE_DIR})
  target_link_libraries(cuda_tests PRIVATE Tenon::ops Tenon::train)
endif()

# tenon_emulate_test(<program> <filter>)
#
# Runs those of a program's tests on the emulator, as the test <program>_on_emulator.
function(tenon_emulate_test program filter)
  if(TARGET cuda_emulator)
    add_dependencies(${program} cuda_emulator)
    add_test(NAME ${program}_on_emulator COMMAND $<TARGET_FILE_DIR:cuda_emulator>/emulate_gpu
      $<TARGET_FILE:${program}> --gtest_brief=1 --gtest_filter=${filter})
    set_tests_properties(${program}_on_emulator PROPERTIES FAIL_REGULAR_EXPRESSION "SKIPPED")
  endif()
endfunction()

# The emulator needs GCC's builtins, and brings a sanitizer of its own.
if(TARGET tenon_nn_cuda AND CMAKE_CXX_COMPILER_ID STREQUAL GNU AND NOT TENON_SANITIZERS)
  # It bears NVRTC's name, so it stays out of every folder that is searched or packaged.
  set(emulator_folder ${PROJECT_BINARY_DIR}/tests/emulator)
  add_subdirectory(emulator)
  add_subdirectory(emulated)
endif()

add_subdirectory(gpu)
