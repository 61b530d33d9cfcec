file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
add_library(tenon_train SHARED ${sources})
add_library(Tenon::train ALIAS tenon_train)
set_target_properties(tenon_train PROPERTIES
  EXPORT_NAME train
  UNITY_BUILD_BATCH_SIZE 0
  VISIBILITY_INLINES_HIDDEN ON)

target_include_directories(tenon_train
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_link_libraries(tenon_train PUBLIC Tenon::core PRIVATE fmt::fmt)
target_link_options(tenon_train PRIVATE LINKER:--no-undefined)
