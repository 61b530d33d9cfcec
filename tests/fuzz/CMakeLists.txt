# One program for every parser: TENON_FUZZ_TARGET chooses which. Without libFuzzer it replays files.
add_executable(fuzz_parsers parsers.cpp)
target_link_libraries(fuzz_parsers PRIVATE Tenon::core)
target_include_directories(fuzz_parsers PRIVATE ${PROJECT_SOURCE_DIR}/core/src)

if(TENON_SANITIZERS MATCHES "fuzzer")
  target_link_options(fuzz_parsers PRIVATE -fsanitize=fuzzer)
else()
  target_sources(fuzz_parsers PRIVATE replay.cpp)
  add_test(NAME fuzz_findings COMMAND fuzz_parsers ${CMAKE_CURRENT_SOURCE_DIR}/found)
endif()
