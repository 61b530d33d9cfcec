find_package(dlpack CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(Threads REQUIRED)
find_path(BOOST_INCLUDE_DIR boost/dll/shared_library.hpp REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
add_library(tenon SHARED ${sources})
add_library(Tenon::core ALIAS tenon)
set_target_properties(tenon PROPERTIES EXPORT_NAME core VISIBILITY_INLINES_HIDDEN ON)

target_compile_features(tenon PUBLIC cxx_std_20)
target_compile_definitions(tenon PRIVATE BOOST_DLL_USE_STD_FS)
target_include_directories(tenon
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>
  PRIVATE src)
target_include_directories(tenon SYSTEM PRIVATE ${BOOST_INCLUDE_DIR})
target_link_libraries(tenon
  PUBLIC Tenon::sdk
  PRIVATE dlpack::dlpack fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})

# Calls within the library, and its few thread-local variables, are reached directly, which an eager
# call's budget of nanoseconds needs.
target_compile_options(tenon PRIVATE -fno-semantic-interposition -ftls-model=initial-exec)
target_link_options(tenon PRIVATE LINKER:-Bsymbolic-functions LINKER:--no-undefined)

# Each folder is one unit of a unity build.
set_target_properties(tenon PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS sources)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME group)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
endforeach()

tenon_add_folders(train)
