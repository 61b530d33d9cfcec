find_package(dlpack CONFIG REQUIRED)

tenon_add_plugin(core_probe plugins/probe.cpp)

tenon_add_test(core_tests plugins core_probe)
target_link_libraries(core_tests PRIVATE Tenon::ops dlpack::dlpack)
