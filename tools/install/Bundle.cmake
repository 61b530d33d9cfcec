# The last step of an install that is to run where the libraries it was built with are missing.

cmake_policy(VERSION 3.25)

function(tenon_run result)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE output OUTPUT_STRIP_TRAILING_WHITESPACE
    COMMAND_ERROR_IS_FATAL ANY)
  set(${result} "${output}" PARENT_SCOPE)
endfunction()

# Takes every folder below `prefix` out of a binary's search path.
function(tenon_forget_prefix binary prefix patchelf)
  tenon_run(search_path ${patchelf} --print-rpath ${binary})
  string(REPLACE ":" ";" folders "${search_path}")
  foreach(folder IN LISTS folders)
    cmake_path(IS_PREFIX prefix "${folder}" NORMALIZE is_in_prefix)
    if(is_in_prefix OR folder STREQUAL "")
      list(REMOVE_ITEM folders "${folder}")
    endif()
  endforeach()

  list(JOIN folders ":" search_path)
  if(search_path)
    tenon_run(ignored ${patchelf} --force-rpath --set-rpath ${search_path} ${binary})
  endif()
endfunction()

# tenon_bundle(FROM <prefix> PATCHELF <program> STRIP <program> [SUFFIX <text>])
#
# Copies the libraries of a prefix that the installed binaries link, directly or not, into `lib`.
# A suffix renames them, so that a process which has loaded other versions already can load these
# too. libgcc_s keeps its name, as a process must have one unwinder.
function(tenon_bundle)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "FROM;PATCHELF;STRIP;SUFFIX" "")
  set(pending ${CMAKE_INSTALL_MANIFEST_FILES})
  list(TRANSFORM pending PREPEND "$ENV{DESTDIR}")

  while(pending)
    list(POP_FRONT pending file)
    file(READ ${file} magic LIMIT 4 HEX)
    if(NOT magic STREQUAL "7f454c46")
      continue()
    endif()

    tenon_run(needed ${arg_PATCHELF} --print-needed ${file})
    string(REPLACE "\n" ";" needed "${needed}")
    set(renamings)
    foreach(name IN LISTS needed)
      if(NOT EXISTS ${arg_FROM}/lib/${name})
        continue()
      endif()

      set(new_name ${name})
      if(arg_SUFFIX AND NOT name MATCHES "^libgcc_s")
        string(REPLACE .so ${arg_SUFFIX}.so new_name ${name})
        list(APPEND renamings --replace-needed ${name} ${new_name})
      endif()

      set(installed ${CMAKE_INSTALL_PREFIX}/lib/${new_name})
      if(NOT installed IN_LIST CMAKE_INSTALL_MANIFEST_FILES)
        set(copy $ENV{DESTDIR}${installed})
        message(STATUS "Bundling: ${copy}")
        tenon_run(ignored ${arg_STRIP} --strip-unneeded -o ${copy} ${arg_FROM}/lib/${name})
        if(NOT new_name STREQUAL name)
          tenon_run(ignored ${arg_PATCHELF} --set-soname ${new_name} ${copy})
        endif()
        list(APPEND CMAKE_INSTALL_MANIFEST_FILES ${installed})
        list(APPEND pending ${copy})
      endif()
    endforeach()

    if(renamings)
      tenon_run(ignored ${arg_PATCHELF} ${renamings} ${file})
    endif()
    tenon_forget_prefix(${file} ${arg_FROM} ${arg_PATCHELF})
  endwhile()
  set(CMAKE_INSTALL_MANIFEST_FILES ${CMAKE_INSTALL_MANIFEST_FILES} PARENT_SCOPE)
endfunction()
