# tenon_embed_kernels(<target> [<file>...])
#
# Embeds kernels that NVRTC compiles when they are first used: by default every .cuh file of the
# current folder. For rows.cuh, "rows_source.hpp" declares the text `tenon::cuda::sources::rows`.
function(tenon_embed_kernels target)
  set(files ${ARGN})
  if(NOT files)
    file(GLOB files CONFIGURE_DEPENDS *.cuh)
  endif()

  set(folder ${CMAKE_CURRENT_BINARY_DIR}/embedded)
  foreach(file IN LISTS files)
    cmake_path(ABSOLUTE_PATH file)
    cmake_path(GET file STEM stem)
    file(READ ${file} text)
    configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/source.hpp.in ${folder}/${stem}_source.hpp @ONLY)
  endforeach()

  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  target_include_directories(${target} PUBLIC ${folder})
endfunction()

# tenon_enable_nvcc()
#
# Lets the current folder have .cu files. They become machine code for Hopper and PTX that the driver
# compiles for later GPUs, unless CMAKE_CUDA_ARCHITECTURES or CUDAARCHS says otherwise.
macro(tenon_enable_nvcc)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES 90 CACHE STRING "The GPUs that .cu files are compiled for")
  endif()
  if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
    find_program(CMAKE_CUDA_COMPILER nvcc HINTS ${CUDAToolkit_BIN_DIR} REQUIRED)
  endif()
  if(NOT CMAKE_CUDA_HOST_COMPILER AND NOT DEFINED ENV{CUDAHOSTCXX})
    set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
  endif()
  set(CMAKE_CUDA_STANDARD 20)
  set(CMAKE_CUDA_RUNTIME_LIBRARY None)
  enable_language(CUDA)
endmacro()
