# Builds these programs as a project that was written for ROCm would.

cmake_minimum_required(VERSION 3.16)
project(installed C)

find_package(Threads REQUIRED)
find_package(rocprofiler-sdk-roctx 1.0 REQUIRED)
find_package(rocprofiler-sdk-roctx REQUIRED)
find_package(rocprofiler-sdk-rocpd REQUIRED)
find_package(rocprofiler-sdk-rocattach REQUIRED)

add_executable(annotated annotated.c)
target_link_libraries(annotated rocprofiler-sdk-roctx::rocprofiler-sdk-roctx Threads::Threads)
add_executable(schema schema.c)
target_link_libraries(schema rocprofiler-sdk-rocpd::rocprofiler-sdk-rocpd-shared-library)
add_executable(attacher attacher.c)
target_link_libraries(attacher rocprofiler-sdk-rocattach::rocprofiler-sdk-rocattach-shared-library)
