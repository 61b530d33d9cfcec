find_package(dlpack CONFIG REQUIRED)

tenon_add_plugin(train_operators plugins/operators.cpp)
tenon_add_plugin(train_subgraphs plugins/subgraphs.cpp)

tenon_add_test(train_tests plugins train_operators train_subgraphs)
target_link_libraries(train_tests PRIVATE Tenon::ops Tenon::train dlpack::dlpack)
