tenon_add_test(cuda_gpu_tests)
target_link_libraries(cuda_gpu_tests PRIVATE cuda_cases CUDA::cudart dlpack::dlpack)
set_tests_properties(cuda_gpu_tests PROPERTIES SKIP_REGULAR_EXPRESSION "no GPU: ")
