# The install rules and the CMake package. The top level includes this once every target exists.

set(TENON_BUNDLE_FROM "" CACHE PATH
  "A prefix whose libraries an install takes along, so that it runs where they are missing")

file(GLOB header_folders
  ${PROJECT_SOURCE_DIR}/sdk/include
  ${PROJECT_SOURCE_DIR}/core/include
  ${PROJECT_SOURCE_DIR}/core/train/include)

# The package is written into the build tree, which has the layout of an install.
function(tenon_write_package folder wrapper_targets)
  list(TRANSFORM wrapper_targets REPLACE "^tenon_" "")
  list(JOIN wrapper_targets " " wrapper_targets)
  configure_file(${CMAKE_CURRENT_LIST_DIR}/TenonConfig.cmake.in ${folder}/TenonConfig.cmake @ONLY)
  foreach(file IN ITEMS TenonPlugin.cmake TenonWrappers.cmake plugin.map)
    configure_file(${PROJECT_SOURCE_DIR}/sdk/cmake/${file} ${folder}/${file} COPYONLY)
  endforeach()

  if(TENON_BUNDLE_FROM)
    set(build_runtime ${TENON_BUNDLE_FROM}/lib/libstdc++.so.6)
  endif()
  configure_file(${CMAKE_CURRENT_LIST_DIR}/BuildTreeConfig.cmake.in
    ${PROJECT_BINARY_DIR}/TenonConfig.cmake @ONLY)

  foreach(place IN ITEMS ${folder} ${PROJECT_BINARY_DIR})
    write_basic_package_version_file(${place}/TenonConfigVersion.cmake
      COMPATIBILITY SameMajorVersion)
  endforeach()
endfunction()

# Installs binaries into a folder, from which they find `lib` wherever the tree is moved.
function(tenon_install_binaries folder)
  file(RELATIVE_PATH way_to_lib /${folder} /lib)
  foreach(target IN LISTS ARGN)
    if(TARGET ${target})
      set_target_properties(${target} PROPERTIES
        INSTALL_RPATH $ORIGIN/${way_to_lib}
        INSTALL_RPATH_USE_LINK_PATH ON)
      add_dependencies(installable ${target})
      install(TARGETS ${target} DESTINATION ${folder})
    endif()
  endforeach()
endfunction()

# The target `installable` builds all that an install needs.
add_custom_target(installable)
get_target_property(wrapper_targets tenon_ops INTERFACE_LINK_LIBRARIES)
add_dependencies(installable ${wrapper_targets})

tenon_write_package(${PROJECT_BINARY_DIR}/lib/cmake/Tenon "${wrapper_targets}")
install(DIRECTORY ${PROJECT_BINARY_DIR}/lib/cmake DESTINATION lib)
configure_file(${CMAKE_CURRENT_LIST_DIR}/tenon.pc.in ${PROJECT_BINARY_DIR}/tenon.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tenon.pc DESTINATION lib/pkgconfig)
install(DIRECTORY ${header_folders} ${PROJECT_BINARY_DIR}/include DESTINATION .)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION share/doc/tenon)

get_property(plugins GLOBAL PROPERTY TENON_PLUGINS)
tenon_install_binaries(bin opctl tenon_generate)
tenon_install_binaries(lib tenon tenon_train tenon_onnxruntime)
tenon_install_binaries(lib/tenon/plugins ${plugins})

# The build tree has the same layout. To make room for another search path, CMake would pad this one
# with empty entries, and to the loader those mean the working directory.
set_target_properties(opctl tenon_generate tenon tenon_train ${plugins} PROPERTIES
  BUILD_WITH_INSTALL_RPATH ON)

# A wheel is an install inside the Python package's folder. It shares its process with strangers.
if(SKBUILD)
  tenon_install_binaries(. tenon_python)
  set(bundle_suffix -tenon)

  # From lib/python3.x/site-packages/tenon/lib to the `lib` in which pip puts MPICH.
  set(mpi_search ../../../..)
endif()

# Whoever runs the install script may name more binaries in the prefix, as TENON_ALSO_BUNDLE,
# and ask for MPI with TENON_BUNDLE_MPI.
if(TENON_BUNDLE_FROM)
  find_program(TENON_PATCHELF patchelf REQUIRED)
  install(CODE "
    include([[${CMAKE_CURRENT_LIST_DIR}/Bundle.cmake]])
    tenon_bundle(FROM [[${TENON_BUNDLE_FROM}]] PATCHELF [[${TENON_PATCHELF}]]
      STRIP [[${CMAKE_STRIP}]] BUILD [[${PROJECT_BINARY_DIR}]] SUFFIX [[${bundle_suffix}]]
      MPI \${TENON_BUNDLE_MPI} MPI_SEARCH ${mpi_search} ALSO \${TENON_ALSO_BUNDLE})")
endif()

if(TENON_BUNDLE_FROM AND SKBUILD)
  install(CODE "
    file(GLOB runtime \$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/lib/libstdc++*)
    tenon_run(ignored [[${Python_EXECUTABLE}]] [[${CMAKE_CURRENT_LIST_DIR}/weaken_symbols.py]]
      \${runtime})")
endif()
