cmake_minimum_required(VERSION 3.25)
project(tenon_cuda LANGUAGES CXX)

find_package(Tenon REQUIRED)
add_subdirectory(../../support/cuda support_cuda)
if(NOT TARGET Tenon::cuda)
  return()
endif()

# Turning source text into machine code needs no GPU, so it is a library that tests can link.
file(GLOB jit_sources CONFIGURE_DEPENDS jit/*.cpp)
add_library(tenon_cuda_jit STATIC ${jit_sources})
target_include_directories(tenon_cuda_jit PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tenon_cuda_jit PUBLIC Tenon::cuda PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(tenon_cuda_jit PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  CXX_SCAN_FOR_MODULES OFF
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON)

tenon_add_plugin(tenon_cuda)
target_link_libraries(tenon_cuda PRIVATE tenon_cuda_jit)
