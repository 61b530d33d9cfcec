cmake_minimum_required(VERSION 3.25)
project(tenon_safetensors LANGUAGES CXX)

find_package(Tenon REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

tenon_add_plugin(tenon_safetensors)
target_link_libraries(tenon_safetensors PRIVATE nlohmann_json::nlohmann_json)
