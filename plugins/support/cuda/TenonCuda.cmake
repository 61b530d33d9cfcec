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
# Lets the current folder have .cu files, and sets TENON_NVCC_WORKS, unless nvcc is missing or
# refuses the C++ compiler. They become machine code for Hopper, and PTX that the driver compiles
# for any other GPU, unless CMAKE_CUDA_ARCHITECTURES or CUDAARCHS says otherwise.
macro(tenon_enable_nvcc)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES "75-virtual;90-real" CACHE STRING
      "The GPUs that .cu files are compiled for")
  endif()
  if(NOT CMAKE_CUDA_COMPILER)
    find_program(CMAKE_CUDA_COMPILER NAMES $ENV{CUDACXX} nvcc HINTS ${CUDAToolkit_BIN_DIR})
  endif()
  if(NOT CMAKE_CUDA_HOST_COMPILER)
    find_program(CMAKE_CUDA_HOST_COMPILER NAMES $ENV{CUDAHOSTCXX} ${CMAKE_CXX_COMPILER})
  endif()

  if(NOT DEFINED TENON_NVCC_WORKS)
    execute_process(
      COMMAND ${CMAKE_CUDA_COMPILER} -ccbin ${CMAKE_CUDA_HOST_COMPILER} -E -x cu /dev/null
      RESULT_VARIABLE nvcc_status OUTPUT_QUIET ERROR_VARIABLE nvcc_complaint)
    string(COMPARE EQUAL "${nvcc_status}" 0 TENON_NVCC_WORKS)
    if(TENON_NVCC_WORKS)
      set(TENON_NVCC_WORKS ON CACHE INTERNAL "")
    else()
      message(WARNING "${PROJECT_NAME} is built without its .cu files, as nvcc does not run with "
        "${CMAKE_CUDA_HOST_COMPILER}: ${nvcc_status}\n${nvcc_complaint}")
    endif()
  endif()

  if(TENON_NVCC_WORKS)
    set(CMAKE_CUDA_STANDARD 20)
    set(CMAKE_CUDA_RUNTIME_LIBRARY None)
    enable_language(CUDA)
  endif()
endmacro()

# tenon_add_cub_kernels(<target>)
#
# Adds the sources in the folder cub, if nvcc works, to a target that was made after
# tenon_enable_nvcc(). The target must be complete without them.
function(tenon_add_cub_kernels target)
  if(TENON_NVCC_WORKS)
    file(GLOB cub_sources CONFIGURE_DEPENDS cub/*.cpp cub/*.cu)
    target_sources(${target} PRIVATE ${cub_sources})
    target_compile_definitions(${target} PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:CCCL_DISABLE_NVTX>)
  endif()
endfunction()
