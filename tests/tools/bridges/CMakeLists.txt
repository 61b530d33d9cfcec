if(NOT TARGET python_package OR NOT TARGET tenon_onnxruntime)
  return()
endif()
find_package(Python REQUIRED COMPONENTS Interpreter)
tenon_add_plugin(gauge gauge.cpp)

set(pytest -B -m pytest -q -p no:cacheprovider)
add_test(NAME python_onnxruntime_bridge
  COMMAND Python::Interpreter ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/onnxruntime_tests)
set(tests python_onnxruntime_bridge)

# The environment that has PyTorch can import a package that was built for its own Python.
if(Python_VERSION_MINOR EQUAL 11)
  add_test(NAME python_torch_bridge
    COMMAND ${PROJECT_SOURCE_DIR}/tools/dev torch ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/torch_tests)
  add_test(NAME python_later_onnxruntime_bridge
    COMMAND ${PROJECT_SOURCE_DIR}/tools/dev torch ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/onnxruntime_tests)
  list(APPEND tests python_torch_bridge python_later_onnxruntime_bridge)

  # Whichever comes first creates that environment.
  set_tests_properties(python_torch_bridge python_later_onnxruntime_bridge PROPERTIES
    RESOURCE_LOCK bridges_environment)
endif()

set_tests_properties(${tests} PROPERTIES
  ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python;TENON_BUILD_FOLDER=${PROJECT_BINARY_DIR}")
