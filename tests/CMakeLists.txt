find_package(GTest CONFIG REQUIRED)

# Tests spend their time in the libraries, and compile twice as fast unoptimised.
add_compile_options($<$<COMPILE_LANGUAGE:C,CXX>:-O0>)

# Plugins that tests build stay out of the folder that the core searches.
set(TENON_PLUGIN_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC Tenon::core GTest::gmock GTest::gtest GTest::gtest_main)
target_compile_definitions(test_support PRIVATE
  TENON_SOURCE_FOLDER="${PROJECT_SOURCE_DIR}"
  TENON_BUILD_FOLDER="${PROJECT_BINARY_DIR}")

# tenon_add_test(<target> [<needed target>...])
#
# Builds one GoogleTest program from the .cpp files of the current folder.
function(tenon_add_test target)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${target} ${sources})
  target_link_libraries(${target} PRIVATE test_support)
  if(ARGN)
    add_dependencies(${target} ${ARGN})
  endif()
  add_test(NAME ${target} COMMAND ${target} --gtest_brief=1)
endfunction()

tenon_add_folders(acceptance sdk core core/train plugins/ops plugins/*/* plugins/ops/*/cuda tools/* examples)
tenon_add_folders(accuracy random_graphs docs fuzz packages)
