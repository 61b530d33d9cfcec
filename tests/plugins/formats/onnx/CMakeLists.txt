find_package(Python REQUIRED COMPONENTS Interpreter)

add_test(NAME onnx_format_tests
  COMMAND Python::Interpreter -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(onnx_format_tests PROPERTIES ENVIRONMENT OPCTL=$<TARGET_FILE:opctl>)

# ONNX's node cases are generated, by a newer `onnx` than conda-forge has.
set(node_cases ${CMAKE_CURRENT_BINARY_DIR}/node_cases)
add_test(NAME onnx_node_cases
  COMMAND Python::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/write_node_cases.py ${node_cases})
set_tests_properties(onnx_node_cases PROPERTIES FIXTURES_SETUP onnx_node_cases)

# Only the environment's own `onnx` still holds the models that PyTorch exported in opset 6.
execute_process(
  COMMAND ${Python_EXECUTABLE} -c "import importlib.util as u; print(u.find_spec('onnx').origin)"
  OUTPUT_VARIABLE onnx_module OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY)
cmake_path(REPLACE_FILENAME onnx_module backend/test/data OUTPUT_VARIABLE suites)

set(failures_when_compiled ${CMAKE_CURRENT_SOURCE_DIR}/known_failures.txt)
set(failures_when_graph ${CMAKE_CURRENT_BINARY_DIR}/uncompiled_failures.txt)
set(failures_when_eager ${failures_when_graph})
file(READ known_failures.txt known)
file(READ rounding_failures.txt rounding)
file(WRITE ${failures_when_graph} "${known}${rounding}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
  known_failures.txt rounding_failures.txt)

foreach(mode IN ITEMS eager graph compiled)
  add_test(NAME onnx_backend_tests_${mode}
    COMMAND opctl verify ${node_cases} ${suites}/pytorch-converted ${suites}/pytorch-operator
      --mode ${mode} --known-failures ${failures_when_${mode}})
  set_tests_properties(onnx_backend_tests_${mode} PROPERTIES FIXTURES_REQUIRED onnx_node_cases)
endforeach()

if(TARGET python_package)
  add_test(NAME onnx_python_round_trips
    COMMAND Python::Interpreter -B -m pytest -q -p no:cacheprovider
      ${CMAKE_CURRENT_SOURCE_DIR}/round_trips.py)
  set_tests_properties(onnx_python_round_trips PROPERTIES
    FIXTURES_REQUIRED onnx_node_cases
    ENVIRONMENT
      "OPCTL=$<TARGET_FILE:opctl>;PYTHONPATH=${PROJECT_BINARY_DIR}/python;NODE_CASES=${node_cases}")
endif()
