if(NOT TARGET python_package)
  return()
endif()

find_package(Python REQUIRED COMPONENTS Interpreter)
add_test(NAME python_tests
  COMMAND Python::Interpreter -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(python_tests PROPERTIES
  ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python;TENON_BUILD_FOLDER=${PROJECT_BINARY_DIR}")
