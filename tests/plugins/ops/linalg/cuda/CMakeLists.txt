if(TARGET tenon_linalg_cuda)
  tenon_add_test(linalg_cuda_tests plugins)
  target_include_directories(linalg_cuda_tests PRIVATE
    $<TARGET_PROPERTY:tenon_linalg_cuda,INCLUDE_DIRECTORIES>)
  target_link_libraries(linalg_cuda_tests PRIVATE tenon_cuda_jit)
  tenon_emulate_test(linalg_cuda_tests "*/float32:*.Wraps*")
endif()
