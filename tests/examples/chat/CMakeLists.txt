if(TARGET python_package)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  add_test(NAME python_chat_example
    COMMAND Python::Interpreter -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(python_chat_example PROPERTIES
    ENVIRONMENT PYTHONPATH=${CMAKE_BINARY_DIR}/python)
endif()
