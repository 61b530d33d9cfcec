# It needs ONNX Runtime's headers alone: the host that loads it hands over its functions.
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_ep_c_api.h
  PATH_SUFFIXES onnxruntime onnxruntime/core/session)
if(NOT ONNXRUNTIME_INCLUDE_DIR OR NOT TARGET tenon_onnx)
  if(SKBUILD)
    message(FATAL_ERROR "A wheel needs the headers of ONNX Runtime 1.24 or later")
  endif()
  return()
endif()
find_package(ONNX CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(tenon_onnxruntime MODULE ${sources})
add_library(Tenon::onnxruntime ALIAS tenon_onnxruntime)
target_compile_definitions(tenon_onnxruntime PRIVATE
  ORT_API_MANUAL_INIT TENON_VERSION="${PROJECT_VERSION}")
target_include_directories(tenon_onnxruntime SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
target_link_libraries(tenon_onnxruntime PRIVATE
  Tenon::core ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
set_target_properties(tenon_onnxruntime PROPERTIES
  BUILD_WITH_INSTALL_RPATH ON
  UNITY_BUILD_BATCH_SIZE 0)

# Sessions keep pointers to its operators after ONNX Runtime has closed the library. libonnx may hold
# all that libonnx_proto does, and protobuf aborts a process that loads both.
target_link_options(tenon_onnxruntime PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/library.map
  LINKER:--no-undefined
  LINKER:--as-needed
  LINKER:-z,nodelete)
