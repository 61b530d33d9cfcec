find_package(Python COMPONENTS Interpreter REQUIRED)

tenon_add_plugin(planted plugins/planted.cpp)
file(GLOB authored_sources CONFIGURE_DEPENDS plugins/authored/*.cpp)
tenon_add_plugin(authored ${authored_sources})

# Its mistakes are for opctl to find. ASan would report a stray read first.
set_target_properties(authored PROPERTIES TENON_UNSANITIZED ON)

add_test(NAME opctl_tests
  COMMAND Python::Interpreter -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(opctl_tests PROPERTIES
  ENVIRONMENT "CC=${CMAKE_C_COMPILER};OPCTL=$<TARGET_FILE:opctl>;PLANTED_PLUGIN=$<TARGET_FILE:planted>")
set_property(TEST opctl_tests APPEND PROPERTY ENVIRONMENT AUTHORED_PLUGIN=$<TARGET_FILE:authored>)

# A planted crash must reach opctl as a signal, which ASan would turn into an exit.
set_property(TEST opctl_tests APPEND PROPERTY ENVIRONMENT ASAN_OPTIONS=handle_segv=0)

tenon_add_test(interleaving_tests)
target_sources(interleaving_tests PRIVATE ${PROJECT_SOURCE_DIR}/tools/opctl/check/interleaving.cpp)
target_include_directories(interleaving_tests PRIVATE ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(interleaving_tests PRIVATE rt)

# Every operator and rewrite of every plugin in the build, on every device that is present.
# Sanitized and unoptimised, a sound step can outlast the usual time limit.
add_test(NAME operators_pass_their_check COMMAND opctl check --all --cases 20 --graphs 1000
  --timeout $<IF:$<BOOL:${TENON_SANITIZE_ALL}>,600,20>)
