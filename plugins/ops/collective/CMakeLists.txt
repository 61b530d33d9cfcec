cmake_minimum_required(VERSION 3.25)
project(tenon_collective LANGUAGES C CXX)

find_package(Tenon REQUIRED)
find_package(MPI QUIET COMPONENTS C)
if(NOT MPI_C_FOUND)
  message(STATUS "MPI was not found, so the family 'collective' is left out")
  return()
endif()

tenon_add_plugin(tenon_collective)
target_compile_definitions(tenon_collective PRIVATE MPICH_SKIP_MPICXX OMPI_SKIP_MPICXX)
target_link_libraries(tenon_collective PRIVATE MPI::MPI_C)
