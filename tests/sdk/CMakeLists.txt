tenon_add_plugin(sdk_probe plugins/probe.cpp)
tenon_add_plugin(sdk_shifty plugins/shifty.c)
tenon_add_plugin(template_c ${PROJECT_SOURCE_DIR}/sdk/templates/c/plugin.c)
tenon_add_plugin(template_cpp ${PROJECT_SOURCE_DIR}/sdk/templates/cpp/plugin.cpp)

tenon_add_plugin(sdk_frozen plugins/frozen.c)
target_include_directories(sdk_frozen BEFORE PRIVATE abi_1_0)

# A library that is no plugin, and a plugin that needs it but does not say where it is.
add_library(sdk_dependency SHARED plugins/dependency.c)
set_target_properties(sdk_dependency PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${TENON_PLUGIN_DIRECTORY})
tenon_add_plugin(sdk_dependent plugins/dependent.c)
target_link_libraries(sdk_dependent PRIVATE sdk_dependency)
set_target_properties(sdk_dependent PROPERTIES SKIP_BUILD_RPATH ON)

tenon_add_test(sdk_tests
  plugins sdk_dependent sdk_frozen sdk_probe sdk_shifty template_c template_cpp)

find_package(Python REQUIRED COMPONENTS Interpreter)
add_test(NAME sdk_scripts
  COMMAND Python::Interpreter -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(sdk_scripts PROPERTIES
  ENVIRONMENT "CC=${CMAKE_C_COMPILER};OPCTL=$<TARGET_FILE:opctl>")
