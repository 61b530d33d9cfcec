cmake_minimum_required(VERSION 3.25)
project(tenon_numpy LANGUAGES CXX)

find_package(Tenon REQUIRED)

# libzip's own package file asks for the headers of every library that it was built with.
find_path(LIBZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(LIBZIP_LIBRARY zip REQUIRED)

tenon_add_plugin(tenon_numpy)
target_include_directories(tenon_numpy SYSTEM PRIVATE ${LIBZIP_INCLUDE_DIR})
target_link_libraries(tenon_numpy PRIVATE ${LIBZIP_LIBRARY})
