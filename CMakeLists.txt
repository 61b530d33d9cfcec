cmake_minimum_required(VERSION 3.25)
project(Tenon VERSION 1.0.0 LANGUAGES C CXX)

option(TENON_BUILD_TESTS "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(TENON_CUDA "Build the CUDA plugins, if there is a toolkit" ${PROJECT_IS_TOP_LEVEL})
option(TENON_PYTHON "Build the Python package, if there is nanobind" ${PROJECT_IS_TOP_LEVEL})
option(TENON_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)
set(TENON_PLUGIN_FOLDERS "devices/*;ops/*;ops/*/cuda;formats/*;formats/*/cuda" CACHE STRING
  "The plugins to build, as patterns of folders below plugins/")

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${TENON_WARNINGS_AS_ERRORS})
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wpedantic>")
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()

# The build tree has the layout of an install, so the core finds its plugins in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(TENON_PLUGIN_DIRECTORY ${PROJECT_BINARY_DIR}/lib/tenon/plugins)

# Each plugin is a project of its own that finds Tenon. Here, this build answers.
include(CMakePackageConfigHelpers)
file(CONFIGURE OUTPUT ${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/TenonConfig.cmake CONTENT "")
write_basic_package_version_file(${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/TenonConfigVersion.cmake
  COMPATIBILITY SameMajorVersion)

# Adds every folder that matches a pattern and has a CMakeLists.txt.
function(tenon_add_folders)
  list(TRANSFORM ARGN APPEND /CMakeLists.txt)
  file(GLOB lists CONFIGURE_DEPENDS ${ARGN})
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()

add_subdirectory(sdk)
add_subdirectory(core)
add_subdirectory(plugins)
add_subdirectory(tools)

if(PROJECT_IS_TOP_LEVEL)
  include(tools/install/Install.cmake)
else()
  # Another project builds only what it links, and the plugins that the core will look for.
  set_directory_properties(PROPERTIES EXCLUDE_FROM_ALL ON)
  add_dependencies(tenon plugins)
endif()

if(TENON_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(TENON_SANITIZERS)
  include(tests/Sanitizers.cmake)
endif()
