if(NOT TARGET tenon_collective)
  return()
endif()

add_executable(collective_tests collective_test.cpp)
target_link_libraries(collective_tests PRIVATE test_support Tenon::train)
add_dependencies(collective_tests plugins)

add_test(NAME collective_tests
  COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2 $<TARGET_FILE:collective_tests> --gtest_brief=1)
set_tests_properties(collective_tests PROPERTIES
  ENVIRONMENT "HYDRA_IFACE=lo;FI_PROVIDER=tcp;FI_TCP_IFACE=lo;UCX_TLS=self,sm"
  TIMEOUT 300)
