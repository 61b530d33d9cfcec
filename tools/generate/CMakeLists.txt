find_package(fmt CONFIG REQUIRED)

add_library(tenon_schema_text STATIC schema_text.cpp)
target_include_directories(tenon_schema_text PUBLIC ..)
target_link_libraries(tenon_schema_text PUBLIC Tenon::core fmt::fmt)
