# tenon_add_wrappers(<target> <plugin target> [NAME <name>])
#
# Makes an interface library that gives <tenon/ops/NAME.hpp>: a typed function for each operator of
# the plugin, written from its schemas whenever it is built. NAME is the plugin target's by default.
# The header goes below TENON_WRAPPER_DIRECTORY if that is set, and otherwise below `include` in the
# current build folder.
function(tenon_add_wrappers target plugin)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" NAME "")
  if(NOT arg_NAME)
    set(arg_NAME ${plugin})
  endif()
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/include)
  if(TENON_WRAPPER_DIRECTORY)
    set(folder ${TENON_WRAPPER_DIRECTORY})
  endif()

  # The header keeps its time stamp while the schemas stay the same, so hosts are not compiled again.
  set(header ${folder}/tenon/ops/${arg_NAME}.hpp)
  set(stamp ${CMAKE_CURRENT_BINARY_DIR}/${target}.stamp)
  add_custom_command(OUTPUT ${stamp}
    BYPRODUCTS ${header}
    COMMAND Tenon::generate wrappers ${header} $<TARGET_FILE:${plugin}>
    COMMAND ${CMAKE_COMMAND} -E touch ${stamp}
    DEPENDS Tenon::generate ${plugin}
    COMMENT "Generating tenon/ops/${arg_NAME}.hpp"
    VERBATIM)
  add_custom_target(${target}_header ALL DEPENDS ${stamp})

  add_library(${target} INTERFACE)
  add_dependencies(${target} ${target}_header)
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${folder}>)
  target_link_libraries(${target} INTERFACE Tenon::core)
endfunction()
