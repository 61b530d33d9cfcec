if(TENON_BUILD_TESTS)
  tenon_add_folders(*)
endif()
