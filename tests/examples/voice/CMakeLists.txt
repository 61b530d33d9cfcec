cmake_minimum_required(VERSION 3.25)
project(find_speech LANGUAGES CXX)

find_package(Tenon REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(SndFile REQUIRED IMPORTED_TARGET sndfile)

add_executable(find_speech main.cpp)
target_link_libraries(find_speech PRIVATE PkgConfig::SndFile Tenon::core)

if(TENON_BUILD_TESTS)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  add_dependencies(find_speech plugins)
  add_test(NAME voice_example
    COMMAND Python::Interpreter -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(voice_example PROPERTIES ENVIRONMENT FIND_SPEECH=$<TARGET_FILE:find_speech>)
endif()
