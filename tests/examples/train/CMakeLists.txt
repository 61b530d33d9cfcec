cmake_minimum_required(VERSION 3.25)
project(example_train LANGUAGES CXX)

find_package(Tenon REQUIRED)
find_package(CLI11 CONFIG REQUIRED)

add_executable(example_train main.cpp network.cpp stripes.cpp)
target_link_libraries(example_train PRIVATE CLI11::CLI11 Tenon::ops Tenon::train)

if(TENON_BUILD_TESTS)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  add_dependencies(example_train plugins)
  add_test(NAME example_train
    COMMAND Python::Interpreter -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
  set_property(TEST example_train PROPERTY ENVIRONMENT EXAMPLE_TRAIN=$<TARGET_FILE:example_train>)
  if(TARGET tenon_collective)
    set_property(TEST example_train APPEND PROPERTY ENVIRONMENT MPIEXEC=${MPIEXEC_EXECUTABLE})
  endif()
endif()
