# Headers for operators that pick or move elements without computing new ones.
if(TARGET tenon_selection)
  return()
endif()

add_library(tenon_selection INTERFACE)
add_library(Tenon::selection ALIAS tenon_selection)
target_include_directories(tenon_selection INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/include)
