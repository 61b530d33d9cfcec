if(NOT TARGET python_package)
  return()
endif()

find_package(Python REQUIRED COMPONENTS Interpreter)
add_test(NAME python_accuracy_tests
  COMMAND Python::Interpreter -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(python_accuracy_tests PROPERTIES
  ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
