# Runs oneDNN's primitives inside kernels, on the threads and memory that the host lends.
if(TARGET tenon_onednn)
  return()
endif()

find_package(dnnl CONFIG REQUIRED GLOBAL)

add_library(tenon_onednn STATIC primitive.cpp)
add_library(Tenon::onednn ALIAS tenon_onednn)
target_include_directories(tenon_onednn PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(tenon_onednn PUBLIC Tenon::sdk DNNL::dnnl)
target_compile_features(tenon_onednn PUBLIC cxx_std_20)
set_target_properties(tenon_onednn PROPERTIES
  CXX_SCAN_FOR_MODULES OFF
  CXX_VISIBILITY_PRESET hidden
  POSITION_INDEPENDENT_CODE ON
  VISIBILITY_INLINES_HIDDEN ON)
