# Headers with formulas whose steps neither overflow nor cancel, as calls of operators by name.
if(TARGET tenon_numerics)
  return()
endif()

add_library(tenon_numerics INTERFACE)
add_library(Tenon::numerics ALIAS tenon_numerics)
target_include_directories(tenon_numerics INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/include)
