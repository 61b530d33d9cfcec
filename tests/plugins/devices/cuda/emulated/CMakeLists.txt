tenon_add_plugin(cuda_own_stream ../plugins/own_stream.cpp)
target_link_libraries(cuda_own_stream PRIVATE CUDA::cudart)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(cuda_emulated_tests ${sources})
target_link_libraries(cuda_emulated_tests PRIVATE
  cuda_emulator cuda_cases dlpack::dlpack tenon_cuda_jit)
set_target_properties(cuda_emulated_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${emulator_folder})
add_dependencies(cuda_emulated_tests cuda_own_stream)
tenon_emulate_test(cuda_emulated_tests "*")

if(TARGET python_package)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  add_test(NAME cuda_python_tests_on_emulator COMMAND ${emulator_folder}/emulate_gpu
    ${Python_EXECUTABLE} -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(cuda_python_tests_on_emulator PROPERTIES
    ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
endif()
