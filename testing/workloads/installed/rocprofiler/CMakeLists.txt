# Builds these programs as a project that was written for ROCm would. WORK is work.hip as a library.

cmake_minimum_required(VERSION 3.16)
project(rocprofiler_clients C)

find_package(rocprofiler REQUIRED)
find_library(HSA hsa-runtime64 REQUIRED)
add_compile_options(-Wall -Wextra -Werror)

foreach(name counters misuse)
    add_executable(${name} ${name}.c)
    target_link_libraries(${name} rocprofiler::rocprofiler ${HSA} ${WORK})
endforeach()
foreach(name session backlog device misuse_v2)
    add_executable(${name} ${name}.c)
    target_link_libraries(${name} rocprofiler::rocprofiler-v2 ${HSA} ${WORK} ${CMAKE_DL_LIBS})
endforeach()
add_library(tool MODULE tool.c)
target_link_libraries(tool rocprofiler::rocprofiler)

add_library(layouts OBJECT layouts.c)
target_link_libraries(layouts rocprofiler::rocprofiler)
add_library(layouts_v2 OBJECT layouts.c)
target_link_libraries(layouts_v2 rocprofiler::rocprofiler-v2)
