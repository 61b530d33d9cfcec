add_test(NAME operator_reference_is_fresh
  COMMAND ${CMAKE_COMMAND}
    -D KEPT=${PROJECT_SOURCE_DIR}/docs/operators.md
    -D FRESH=${PROJECT_BINARY_DIR}/docs/operators.md
    -P ${CMAKE_CURRENT_SOURCE_DIR}/compare_reference.cmake)

find_package(Python REQUIRED COMPONENTS Interpreter)
tenon_add_plugin(generate_fused plugins/fused.cpp)

add_test(NAME internal_operator_scripts
  COMMAND Python::Interpreter -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
set_property(TEST internal_operator_scripts PROPERTY ENVIRONMENT
  OPCTL=$<TARGET_FILE:opctl>
  GENERATE=$<TARGET_FILE:tenon_generate>
  FUSED_PLUGIN=$<TARGET_FILE:generate_fused>
  PYTHONPATH=$<$<TARGET_EXISTS:python_package>:${PROJECT_BINARY_DIR}/python>)
