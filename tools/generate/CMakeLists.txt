find_package(fmt CONFIG REQUIRED)

add_library(tenon_schema_text STATIC schema_text.cpp)
target_include_directories(tenon_schema_text PUBLIC ..)
target_link_libraries(tenon_schema_text PUBLIC Tenon::core fmt::fmt)

add_executable(tenon_generate cpp_names.cpp main.cpp reference.cpp wrappers.cpp)
add_executable(Tenon::generate ALIAS tenon_generate)
set_target_properties(tenon_generate PROPERTIES OUTPUT_NAME tenon-generate EXPORT_NAME generate)
target_link_libraries(tenon_generate PRIVATE tenon_schema_text)

# Tenon::ops_<family> gives tenon/ops/<family>.hpp, and Tenon::ops gives them all as tenon/ops.hpp.
include(${PROJECT_SOURCE_DIR}/sdk/cmake/TenonWrappers.cmake)
set(TENON_WRAPPER_DIRECTORY ${PROJECT_BINARY_DIR}/include)
add_library(tenon_ops INTERFACE)
add_library(Tenon::ops ALIAS tenon_ops)
set_target_properties(tenon_ops PROPERTIES EXPORT_NAME ops)

get_property(plugins GLOBAL PROPERTY TENON_PLUGINS)
foreach(plugin IN LISTS plugins)
  get_target_property(folder ${plugin} SOURCE_DIR)
  if(folder MATCHES "/plugins/ops/([^/]+)$")
    set(family ${CMAKE_MATCH_1})
    tenon_add_wrappers(tenon_ops_${family} ${plugin} NAME ${family})
    add_library(Tenon::ops_${family} ALIAS tenon_ops_${family})
    set_target_properties(tenon_ops_${family} PROPERTIES EXPORT_NAME ops_${family})
    target_link_libraries(tenon_ops INTERFACE tenon_ops_${family})
    string(APPEND family_includes "#include <tenon/ops/${family}.hpp>  // IWYU pragma: export\n")
  endif()
  if(folder MATCHES "/plugins/(ops|formats)/[^/]+$")
    list(APPEND documented_plugins ${plugin})
    list(APPEND documented_files $<TARGET_FILE:${plugin}>)
  endif()
endforeach()

file(CONFIGURE OUTPUT ${TENON_WRAPPER_DIRECTORY}/tenon/ops.hpp CONTENT
  "/// The typed functions of every operator family.\n#pragma once\n\n@family_includes@" @ONLY)

# The target `reference` brings docs/operators.md up to date. A test compares it with the fresh one.
set(fresh_reference ${PROJECT_BINARY_DIR}/docs/operators.md)
add_custom_command(OUTPUT ${fresh_reference}
  COMMAND Tenon::generate reference ${fresh_reference} ${documented_files}
  COMMAND ${CMAKE_COMMAND} -E touch ${fresh_reference}
  DEPENDS Tenon::generate ${documented_plugins}
  VERBATIM)
add_custom_target(fresh_reference ALL DEPENDS ${fresh_reference})
add_custom_target(reference
  COMMAND ${CMAKE_COMMAND} -E copy ${fresh_reference} ${PROJECT_SOURCE_DIR}/docs/operators.md
  VERBATIM)
add_dependencies(reference fresh_reference)
