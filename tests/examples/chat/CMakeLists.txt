if(NOT TARGET python_package)
  return()
endif()
find_package(Python REQUIRED COMPONENTS Interpreter)

# conda-forge has only an older `tokenizers`. Its dependencies serve downloads, which tests do not make.
set(packages ${CMAKE_CURRENT_BINARY_DIR}/packages)
add_test(NAME python_chat_packages
  COMMAND Python::Interpreter -m pip install --quiet --no-deps --upgrade --target ${packages}
    --requirement ${CMAKE_CURRENT_SOURCE_DIR}/requirements.txt)
set_tests_properties(python_chat_packages PROPERTIES FIXTURES_SETUP chat_packages)

add_test(NAME python_chat_example
  COMMAND Python::Interpreter -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(python_chat_example PROPERTIES
  FIXTURES_REQUIRED chat_packages
  ENVIRONMENT PYTHONPATH=${CMAKE_BINARY_DIR}/python:${packages})
