find_package(Python REQUIRED COMPONENTS Interpreter)

add_test(NAME numpy_format_tests
  COMMAND Python::Interpreter -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(numpy_format_tests PROPERTIES ENVIRONMENT OPCTL=$<TARGET_FILE:opctl>)
