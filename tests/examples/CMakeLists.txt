# Each folder is a project of its own. The tests beside them use them as their readers would.
tenon_add_folders(*)

tenon_add_test(example_tests plugins raw_format speedups toy_device sdk_probe)
target_link_libraries(example_tests PRIVATE acme_ops scoring_service Tenon::ops Tenon::train)

foreach(plugin IN ITEMS acme gates speedups template_c template_cpp)
  add_test(NAME check_${plugin} COMMAND opctl check $<TARGET_FILE:${plugin}>)
endforeach()
