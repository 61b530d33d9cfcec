find_package(Python REQUIRED COMPONENTS Interpreter)
add_test(NAME tutorials
  COMMAND Python::Interpreter -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
