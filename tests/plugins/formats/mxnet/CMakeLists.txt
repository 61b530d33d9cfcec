find_package(Python REQUIRED COMPONENTS Interpreter)

add_test(NAME mxnet_format_tests
  COMMAND Python::Interpreter -B -m pytest -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(mxnet_format_tests PROPERTIES ENVIRONMENT OPCTL=$<TARGET_FILE:opctl>)
