tenon_add_plugin(nn_stranger plugins/stranger.cpp)

tenon_add_test(nn_test tenon_nn tenon_nn_onednn tenon_cpu tenon_creation tenon_elementwise tenon_index tenon_layout
  tenon_linalg tenon_reduce nn_stranger)
target_link_libraries(nn_test PRIVATE Tenon::train)
