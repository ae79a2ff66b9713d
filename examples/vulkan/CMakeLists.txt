cmake_minimum_required(VERSION 3.21)
project(activate C)

find_package(Bakein REQUIRED)
find_package(Vulkan REQUIRED)
bakein_add_library(shaders)

add_executable(activate main.c)
target_link_libraries(activate PRIVATE shaders Vulkan::Vulkan)
