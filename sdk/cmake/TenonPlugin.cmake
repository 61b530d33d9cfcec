# tenon_add_plugin(<target> [<source>...])
#
# Builds lib<target>.so, which exports the entry point alone and leaves no symbol undefined. Without
# sources it takes every .c, .cpp and .cu file of the current folder. The library goes to
# TENON_PLUGIN_DIRECTORY, if that is set.
function(tenon_add_plugin target)
  set(sources ${ARGN})
  if(NOT sources)
    file(GLOB sources CONFIGURE_DEPENDS *.c *.cpp *.cu)
  endif()

  # A file that is compiled once per instruction set includes itself, so it must stand alone.
  set(multiversioned ${sources})
  list(FILTER multiversioned INCLUDE REGEX "_simd\\.cpp$")
  set_source_files_properties(${multiversioned} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

  add_library(${target} MODULE ${sources})
  target_link_libraries(${target} PRIVATE Tenon::sdk)
  set_target_properties(${target} PROPERTIES
    C_STANDARD 11
    CXX_STANDARD 20
    CXX_STANDARD_REQUIRED ON
    CXX_SCAN_FOR_MODULES OFF
    C_VISIBILITY_PRESET hidden
    CXX_VISIBILITY_PRESET hidden
    CUDA_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON)
  if(TENON_PLUGIN_DIRECTORY)
    set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${TENON_PLUGIN_DIRECTORY})
  endif()

  # At -O2, gcc vectorises only loops whose length it knows.
  target_compile_options(${target} PRIVATE
    $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fvect-cost-model=dynamic>
    $<$<COMPILE_LANG_AND_ID:C,GNU>:-fvect-cost-model=dynamic>
    $<$<COMPILE_LANGUAGE:C,CXX>:-fno-math-errno>)
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/plugin.map
    LINKER:--no-undefined
    LINKER:--as-needed)
endfunction()
