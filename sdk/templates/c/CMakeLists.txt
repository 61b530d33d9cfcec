cmake_minimum_required(VERSION 3.25)
set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, or Debug")
project(my_plugin LANGUAGES C)

find_package(Tenon 1.0 REQUIRED)

# Builds libmy_plugin.so from every source file of this folder.
tenon_add_plugin(my_plugin_library)
set_target_properties(my_plugin_library PROPERTIES OUTPUT_NAME my_plugin)

if(SKBUILD)
  install(TARGETS my_plugin_library DESTINATION .)
endif()

enable_testing()
add_test(NAME check COMMAND Tenon::opctl check $<TARGET_FILE:my_plugin_library>)
