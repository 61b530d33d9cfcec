# Instruments the build with TENON_SANITIZERS, such as "address,undefined". It is included last.
#
# Unless TENON_SANITIZE_ALL is set, only the core, the formats and the SDK's test plugins are compiled
# with them. The rest is compiled as in a plain build, which a compiler cache then has already.
# So is a target with the property TENON_UNSANITIZED.

# A fuzzer needs many runs, whereas the tests mostly wait for the compiler.
if(TENON_SANITIZERS MATCHES "fuzzer")
  set(optimization -O1)
else()
  set(optimization -O0)
endif()

function(tenon_sanitize_folder folder)
  cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE relative)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    get_target_property(is_exempt ${target} TENON_UNSANITIZED)
    if(is_exempt OR type MATCHES "INTERFACE_LIBRARY|UTILITY")
      continue()
    endif()

    target_link_options(${target} PRIVATE -fsanitize=${TENON_SANITIZERS})
    if(TENON_SANITIZE_ALL
        OR relative MATCHES "^(core$|plugins/formats/|plugins/support/npy|tests/fuzz)"
        OR (relative MATCHES "^tests/(core|sdk)" AND type STREQUAL "MODULE_LIBRARY"))
      target_compile_options(${target} PRIVATE -fsanitize=${TENON_SANITIZERS}
        -fno-sanitize-recover=all -fno-sanitize=vptr ${optimization})
    endif()

    # Clang leaves its sanitizers' symbols for the program to bring.
    get_target_property(options ${target} LINK_OPTIONS)
    list(FILTER options EXCLUDE REGEX "no-undefined|-z,defs")
    set_target_properties(${target} PROPERTIES LINK_OPTIONS "${options}")
  endforeach()

  get_directory_property(children DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(child IN LISTS children)
    tenon_sanitize_folder(${child})
  endforeach()
endfunction()

tenon_sanitize_folder(${PROJECT_SOURCE_DIR})
