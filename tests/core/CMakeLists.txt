find_package(dlpack CONFIG REQUIRED)

tenon_add_plugin(core_probe plugins/probe.cpp)
tenon_add_plugin(core_compiling plugins/compiling.cpp)
tenon_add_plugin(core_overriding plugins/overriding.cpp)

tenon_add_test(core_tests plugins core_probe core_compiling core_overriding)
target_link_libraries(core_tests PRIVATE Tenon::ops dlpack::dlpack)

find_package(Python REQUIRED COMPONENTS Interpreter)
add_test(NAME core_layers
  COMMAND Python::Interpreter -B -m pytest -q -p no:cacheprovider
    ${CMAKE_CURRENT_SOURCE_DIR}/layers_test.py)
set_tests_properties(core_layers PROPERTIES
  ENVIRONMENT "OBJECTS=$<JOIN:$<TARGET_OBJECTS:tenon>,:>")

# Python cannot load a library that is built with sanitizers.
if(NOT TENON_SANITIZERS)
  add_test(NAME c_api_tests
    COMMAND Python::Interpreter -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/c_api)
  set_tests_properties(c_api_tests PROPERTIES
    ENVIRONMENT "LIBTENON=$<TARGET_FILE:tenon>;PROBE_PLUGIN=$<TARGET_FILE:core_probe>")
endif()
