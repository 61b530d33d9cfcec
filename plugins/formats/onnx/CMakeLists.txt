cmake_minimum_required(VERSION 3.25)
project(tenon_onnx LANGUAGES CXX)

find_package(Tenon REQUIRED)
find_package(ONNX CONFIG REQUIRED)

file(GLOB reader CONFIGURE_DEPENDS reader/*.cpp writer/model.cpp)
file(GLOB operators CONFIGURE_DEPENDS importers/*.cpp classical/*.cpp foreign/*.cpp writer/*.cpp)
file(GLOB resize CONFIGURE_DEPENDS resize/*.cpp)
list(REMOVE_ITEM operators ${reader})
tenon_add_plugin(tenon_onnx plugin.cpp ${reader} ${operators} ${resize})
target_include_directories(tenon_onnx PRIVATE .)
target_link_libraries(tenon_onnx PRIVATE
  ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf ${CMAKE_DL_LIBS})

# Only the reader and the writer's model.cpp include libonnx, whose headers are slow to parse.
set_target_properties(tenon_onnx PROPERTIES UNITY_BUILD_MODE GROUP)
set_source_files_properties(${reader} PROPERTIES UNITY_GROUP reader)
set_source_files_properties(plugin.cpp ${operators} PROPERTIES UNITY_GROUP operators)

# Only Resize touches the elements of a run. The rest compiles in half the time for size.
target_compile_options(tenon_onnx PRIVATE $<$<CONFIG:Release>:-Os>)
set_source_files_properties(${resize} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)

add_subdirectory(../../support/numerics support_numerics)
target_link_libraries(tenon_onnx PRIVATE Tenon::numerics)
