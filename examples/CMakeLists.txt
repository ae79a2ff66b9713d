cmake_minimum_required(VERSION 3.21)
project(strokes C)

find_package(Bakein REQUIRED)
find_package(OpenCL REQUIRED)
bakein_add_library(assets CONFIG ../bakein.toml)

add_executable(strokes main.c)
target_link_libraries(strokes PRIVATE assets OpenCL::OpenCL)
