find_package(CLI11 CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(opctl ${sources})
target_include_directories(opctl PRIVATE ..)
target_link_libraries(opctl PRIVATE
  Tenon::core tenon_schema_text CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)

# Only these files include CLI11 and nlohmann_json. They are slow to optimise and quick to run.
set_source_files_properties(command_line.cpp json.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON
  COMPILE_OPTIONS -O0)
set_source_files_properties(command_line.cpp PROPERTIES
  COMPILE_DEFINITIONS TENON_VERSION="${PROJECT_VERSION}")
