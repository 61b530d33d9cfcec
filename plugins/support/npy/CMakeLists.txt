# NumPy's array headers and zip archives, for the formats that are made of them.
if(TARGET tenon_npy)
  return()
endif()

# libzip's own package file asks for the headers of every library that it was built with.
find_path(LIBZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(LIBZIP_LIBRARY zip REQUIRED)

add_library(tenon_npy STATIC npy/archive.cpp npy/elements.cpp npy/header.cpp)
add_library(Tenon::npy ALIAS tenon_npy)
target_include_directories(tenon_npy PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(tenon_npy SYSTEM PUBLIC ${LIBZIP_INCLUDE_DIR})
target_link_libraries(tenon_npy PUBLIC Tenon::sdk ${LIBZIP_LIBRARY})
target_compile_features(tenon_npy PUBLIC cxx_std_20)
set_target_properties(tenon_npy PROPERTIES
  CXX_SCAN_FOR_MODULES OFF
  CXX_VISIBILITY_PRESET hidden
  POSITION_INDEPENDENT_CODE ON
  VISIBILITY_INLINES_HIDDEN ON)
