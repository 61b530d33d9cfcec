tenon_add_plugin(nn_stranger plugins/stranger.cpp)

tenon_add_test(nn_test tenon_nn tenon_nn_onednn tenon_cpu tenon_creation tenon_elementwise tenon_index tenon_layout
  tenon_linalg tenon_reduce nn_stranger)
find_package(hwy CONFIG REQUIRED)
target_link_libraries(nn_test PRIVATE Tenon::train hwy::hwy)

# The kernels' tiles and panels depend on the width of a vector, so the narrower ones run too.
foreach(vectors avx2 sse2)
  add_test(NAME nn_test_${vectors} COMMAND nn_test --gtest_brief=1
    --gtest_filter=Vectors.*:Winograd.*:Conv?*.*:*/compiled)
  set_tests_properties(nn_test_${vectors} PROPERTIES ENVIRONMENT TENON_TEST_VECTORS=${vectors})
endforeach()
