# The last step of an install that is to run where the libraries it was built with are missing.

cmake_policy(VERSION 3.25)

function(tenon_run result)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE output OUTPUT_STRIP_TRAILING_WHITESPACE
    COMMAND_ERROR_IS_FATAL ANY)
  set(${result} "${output}" PARENT_SCOPE)
endfunction()

# Makes a binary find its libraries in the install's `lib`, and in none of the `forgotten` folders.
# `beside_lib`, unless it is empty, is the way from `lib` to one more.
function(tenon_relocate binary patchelf forgotten beside_lib)
  tenon_run(search_path ${patchelf} --print-rpath ${binary})
  string(REPLACE ":" ";" folders "${search_path}")
  list(FILTER folders INCLUDE REGEX "^/")
  foreach(folder IN LISTS folders)
    foreach(prefix IN LISTS forgotten)
      cmake_path(IS_PREFIX prefix "${folder}" NORMALIZE is_in_prefix)
      if(is_in_prefix)
        list(REMOVE_ITEM folders "${folder}")
      endif()
    endforeach()
  endforeach()

  # The folders that remain are this machine's, such as NVIDIA's toolkit. Elsewhere LD_LIBRARY_PATH
  # must come before them, which it does for a RUNPATH but not for an RPATH.
  set(kind --force-rpath)
  if(folders)
    set(kind)
    list(APPEND folders /usr/local/cuda/lib64)
  endif()

  cmake_path(GET binary PARENT_PATH place)
  cmake_path(ABSOLUTE_PATH place)
  set(lib $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/lib)
  cmake_path(ABSOLUTE_PATH lib)
  file(RELATIVE_PATH way_to_lib ${place} ${lib})
  if(beside_lib)
    list(PREPEND folders $ORIGIN/${way_to_lib}/${beside_lib})
  endif()
  list(PREPEND folders $ORIGIN/${way_to_lib})
  list(JOIN folders ":" search_path)
  tenon_run(ignored ${patchelf} ${kind} --set-rpath ${search_path} ${binary})
endfunction()

# tenon_bundle(FROM <prefix> BUILD <folder> PATCHELF <program> STRIP <program> [SUFFIX <text>]
#              [ALSO <binary>...] [MPI <bool>] [MPI_SEARCH <folder>])
#
# Copies the libraries of a prefix that the installed binaries link, directly or not, into `lib`.
# A suffix renames them, so that a process which has loaded other versions already can load these
# too. libgcc_s keeps its name, as a process must have one unwinder. MPI is left out unless it is
# asked for. What links it then looks in MPI_SEARCH too, which is relative to `lib`.
function(tenon_bundle)
  cmake_parse_arguments(arg "" "FROM;BUILD;PATCHELF;STRIP;SUFFIX;MPI;MPI_SEARCH" ALSO ${ARGN})
  set(pending ${CMAKE_INSTALL_MANIFEST_FILES})
  list(TRANSFORM pending PREPEND "$ENV{DESTDIR}")
  list(APPEND pending ${arg_ALSO})

  while(pending)
    list(POP_FRONT pending file)
    file(READ ${file} magic LIMIT 4 HEX)
    if(NOT magic STREQUAL "7f454c46")
      continue()
    endif()

    tenon_run(needed ${arg_PATCHELF} --print-needed ${file})
    string(REPLACE "\n" ";" needed "${needed}")
    set(renamings)
    set(beside_lib "")
    foreach(name IN LISTS needed)
      if(name MATCHES "^libmpi" AND NOT arg_MPI)
        set(beside_lib "${arg_MPI_SEARCH}")
        continue()
      elseif(NOT EXISTS ${arg_FROM}/lib/${name})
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
    tenon_relocate(${file} ${arg_PATCHELF} "${arg_FROM};${arg_BUILD}" "${beside_lib}")
  endwhile()
  set(CMAKE_INSTALL_MANIFEST_FILES ${CMAKE_INSTALL_MANIFEST_FILES} PARENT_SCOPE)
endfunction()
