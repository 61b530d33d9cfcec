add_subdirectory(../../../support/onednn support_onednn)

tenon_add_plugin(tenon_nn_onednn conv.cpp plugin.cpp
  ../conv/conv_sizes.cpp ../conv/conv_staging.cpp ../conv/transpose_simd.cpp ../window/window.cpp)
target_include_directories(tenon_nn_onednn PRIVATE ..)
target_link_libraries(tenon_nn_onednn PRIVATE Tenon::onednn Tenon::simd)
