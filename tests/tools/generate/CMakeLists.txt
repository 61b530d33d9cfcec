add_test(NAME operator_reference_is_fresh
  COMMAND ${CMAKE_COMMAND}
    -D KEPT=${PROJECT_SOURCE_DIR}/docs/operators.md
    -D FRESH=${PROJECT_BINARY_DIR}/docs/operators.md
    -P ${CMAKE_CURRENT_SOURCE_DIR}/compare_reference.cmake)
