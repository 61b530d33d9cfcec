# With this library preloaded, any program has three GPUs that run Tenon's kernels on the CPU. It
# bears NVRTC's name, so that the device finds it there when it asks for that.
find_package(CUDAToolkit 13 REQUIRED)
add_library(cuda_emulator SHARED blocks.cpp compiler.cpp)
target_link_libraries(cuda_emulator PUBLIC cuda_stand_in PRIVATE ${CMAKE_DL_LIBS})
target_link_options(cuda_emulator PRIVATE LINKER:-Bsymbolic-functions)
target_compile_definitions(cuda_emulator PRIVATE
  TENON_COMPILER="${CMAKE_CXX_COMPILER_LAUNCHER} '${CMAKE_CXX_COMPILER}'"
  TENON_LINKER="'${CMAKE_LINKER}'")
set_source_files_properties(blocks.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fcf-protection=none")
set_target_properties(cuda_emulator PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${emulator_folder}
  OUTPUT_NAME nvrtc
  SOVERSION ${CUDAToolkit_VERSION_MAJOR})
tenon_embed_kernels(cuda_emulator builtins.cuh machine.hpp)

# `emulate_gpu COMMAND...` runs a command so.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libasan.so
  OUTPUT_VARIABLE asan OUTPUT_STRIP_TRAILING_WHITESPACE)
file(GENERATE OUTPUT ${emulator_folder}/emulate_gpu
  CONTENT "#!/bin/sh
export LD_PRELOAD='${asan} $<TARGET_FILE:cuda_emulator>'
export ASAN_OPTIONS=detect_leaks=0:handle_sigill=1:malloc_context_size=0:quarantine_size_mb=32
export TENON_CACHE='${emulator_folder}'
exec \"$@\"
"
  FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE)
