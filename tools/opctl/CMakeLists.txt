find_package(CLI11 CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(Threads REQUIRED)

file(GLOB_RECURSE check_sources CONFIGURE_DEPENDS check/*.cpp)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(opctl ${check_sources} ${sources})
add_executable(Tenon::opctl ALIAS opctl)
target_include_directories(opctl PRIVATE ..)
target_link_libraries(opctl PRIVATE
  Tenon::core tenon_schema_text CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json
  Threads::Threads rt ${CMAKE_DL_LIBS})

# The heavy work is the plugins', and each bundle carries opctl.
target_compile_options(opctl PRIVATE $<$<CONFIG:Release>:-Os>)

# Only these files include CLI11 and nlohmann_json, which are slow to compile.
set_source_files_properties(command_line.cpp json.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(command_line.cpp PROPERTIES
  COMPILE_DEFINITIONS TENON_VERSION="${PROJECT_VERSION}")

# `opctl new` carries sdk/templates within it, as initialisers of its TemplateFile.
set(template_folder ${PROJECT_SOURCE_DIR}/sdk/templates)
file(GLOB templates CONFIGURE_DEPENDS RELATIVE ${template_folder} ${template_folder}/*/*)
foreach(template IN LISTS templates)
  file(READ ${template_folder}/${template} text)
  string(REPLACE "/" "\", \"" language_and_name ${template})
  string(APPEND initialisers "TemplateFile{\"${language_and_name}\", R\"file(${text})file\"},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${template_folder}/${template})
endforeach()
file(CONFIGURE OUTPUT template_files.inc CONTENT "@initialisers@" @ONLY)
set_source_files_properties(new.cpp PROPERTIES
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}
  SKIP_UNITY_BUILD_INCLUSION ON)
