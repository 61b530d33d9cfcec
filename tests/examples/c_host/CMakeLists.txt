cmake_minimum_required(VERSION 3.25)
project(c_host LANGUAGES C)

find_package(Tenon REQUIRED)

add_executable(c_host main.c)
target_link_libraries(c_host PRIVATE Tenon::core)

if(TENON_BUILD_TESTS)
  add_dependencies(c_host plugins)
  add_test(NAME c_host COMMAND c_host ${CMAKE_CURRENT_SOURCE_DIR}/../host/model.onnxtxt)
  set_tests_properties(c_host PROPERTIES PASS_REGULAR_EXPRESSION "scores: 9 4")
endif()
