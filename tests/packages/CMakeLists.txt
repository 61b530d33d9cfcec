# The other kinds take minutes, or a package index, and are run by hand.
find_package(Python REQUIRED COMPONENTS Interpreter)
if(TENON_BUNDLE_FROM)
  add_test(NAME installed_package
    COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/try_packages.py install)
  set_tests_properties(installed_package PROPERTIES
    ENVIRONMENT "TENON_BUILD_FOLDER=${PROJECT_BINARY_DIR};CONDA_PREFIX=${TENON_BUNDLE_FROM}")
endif()
