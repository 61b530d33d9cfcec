tenon_add_test(cuda_gpu_tests)
target_link_libraries(cuda_gpu_tests PRIVATE cuda_cases CUDA::cudart dlpack::dlpack)

# For time, the emulator gets three dtypes, and sorts its very long lanes in two.
tenon_emulate_test(cuda_gpu_tests
  "*_float16:*_float32:*_int64:CudaOnGpu.*-*sort_float32:*OneLongLane")
set_tests_properties(cuda_gpu_tests PROPERTIES SKIP_REGULAR_EXPRESSION "no GPU: ")
