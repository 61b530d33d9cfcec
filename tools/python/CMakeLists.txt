if(NOT TENON_PYTHON)
  return()
endif()

find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(nanobind CONFIG QUIET)
endif()
if(NOT nanobind_FOUND)
  if(SKBUILD)
    message(FATAL_ERROR "A wheel needs Python 3.11 or later with its headers, and nanobind")
  endif()
  return()
endif()
find_package(dlpack CONFIG REQUIRED)

set(package ${PROJECT_BINARY_DIR}/python/tenon)
file(GLOB sources CONFIGURE_DEPENDS src/*.cpp ../bridges/torch/*.cpp)
nanobind_add_module(tenon_python NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_include_directories(tenon_python PRIVATE src)
target_link_libraries(tenon_python PRIVATE Tenon::train dlpack::dlpack)
target_compile_definitions(tenon_python PRIVATE TENON_VERSION="${PROJECT_VERSION}")
set_target_properties(tenon_python PROPERTIES
  OUTPUT_NAME _core
  LIBRARY_OUTPUT_DIRECTORY ${package}
  UNITY_BUILD_BATCH_SIZE 0)
set_target_properties(nanobind-static PROPERTIES
  COMPILE_WARNING_AS_ERROR OFF
  UNITY_BUILD_BATCH_SIZE 0)

# The build tree's package links to the sources, so an edit needs no build.
file(GLOB python_files CONFIGURE_DEPENDS tenon/*.py tenon/*.pyi tenon/py.typed)
file(MAKE_DIRECTORY ${package})
foreach(file IN LISTS python_files)
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
endforeach()
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/tools/bridges ${package}/bridges SYMBOLIC)
file(CREATE_LINK ../../lib ${package}/lib SYMBOLIC)

get_property(plugins GLOBAL PROPERTY TENON_PLUGINS)
add_custom_command(OUTPUT ${package}/__init__.pyi
  COMMAND Python::Interpreter -B -m tenon.stubs
  WORKING_DIRECTORY ${package}/..
  DEPENDS tenon_python ${plugins} ${python_files}
  COMMENT "Generating the Python package's type stub"
  VERBATIM)
add_custom_target(python_package ALL DEPENDS ${package}/__init__.pyi)

# A wheel is an install, inside the package's folder.
if(SKBUILD)
  install(FILES ${python_files} ${package}/__init__.pyi DESTINATION .)
  install(DIRECTORY ../bridges DESTINATION . FILES_MATCHING PATTERN *.py PATTERN __pycache__ EXCLUDE)
endif()
