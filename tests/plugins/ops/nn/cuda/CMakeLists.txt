if(TARGET tenon_nn_cuda)
  tenon_add_test(nn_cuda_tests plugins)
  target_include_directories(nn_cuda_tests PRIVATE
    $<TARGET_PROPERTY:tenon_nn_cuda,INCLUDE_DIRECTORIES>)
  target_link_libraries(nn_cuda_tests PRIVATE tenon_cuda_jit)
  tenon_emulate_test(nn_cuda_tests "*/float32")
endif()
