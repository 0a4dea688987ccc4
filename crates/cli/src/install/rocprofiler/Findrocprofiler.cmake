# Finds librocprofiler64 under ROCM_DIR, a variable of CMake or of the environment. Without that, it
# looks in the prefix that this file was installed in, and then in /opt/rocm.
#
# Sets rocprofiler_FOUND, rocprofiler_LIBRARY and rocprofiler_INCLUDE_DIR, unless they are given.
# Makes the target rocprofiler::rocprofiler, and for version 2, rocprofiler::rocprofiler-v2.

if(ROCM_DIR)
    set(_rocprofiler_roots "${ROCM_DIR}")
elseif(NOT "$ENV{ROCM_DIR}" STREQUAL "")
    set(_rocprofiler_roots "$ENV{ROCM_DIR}")
else()
    get_filename_component(_rocprofiler_roots "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
    list(APPEND _rocprofiler_roots /opt/rocm)
endif()

find_library(rocprofiler_LIBRARY rocprofiler64 PATHS ${_rocprofiler_roots} PATH_SUFFIXES lib NO_DEFAULT_PATH)
find_path(rocprofiler_INCLUDE_DIR rocprofiler.h
    PATHS ${_rocprofiler_roots} PATH_SUFFIXES include/rocprofiler NO_DEFAULT_PATH)
# Version 1's header includes HSA's, which wavetap does not install.
find_path(rocprofiler_HSA_INCLUDE_DIR hsa/hsa.h
    HINTS ${_rocprofiler_roots} ENV ROCM_PATH PATHS /opt/rocm PATH_SUFFIXES include)
mark_as_advanced(rocprofiler_LIBRARY rocprofiler_INCLUDE_DIR rocprofiler_HSA_INCLUDE_DIR)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(rocprofiler REQUIRED_VARS rocprofiler_LIBRARY rocprofiler_INCLUDE_DIR)

if(rocprofiler_FOUND AND NOT TARGET rocprofiler::rocprofiler)
    # Programs include both <rocprofiler.h> and <rocprofiler/rocprofiler.h>.
    get_filename_component(_rocprofiler_include "${rocprofiler_INCLUDE_DIR}" DIRECTORY)
    add_library(rocprofiler::rocprofiler SHARED IMPORTED)
    set_target_properties(rocprofiler::rocprofiler PROPERTIES
        IMPORTED_LOCATION "${rocprofiler_LIBRARY}"
        INTERFACE_INCLUDE_DIRECTORIES "${_rocprofiler_include};${rocprofiler_INCLUDE_DIR}")
    if(rocprofiler_HSA_INCLUDE_DIR)
        target_include_directories(rocprofiler::rocprofiler INTERFACE "${rocprofiler_HSA_INCLUDE_DIR}")
    endif()

    get_filename_component(_rocprofiler_lib "${rocprofiler_LIBRARY}" DIRECTORY)
    if(EXISTS "${_rocprofiler_lib}/librocprofiler64v2.so")
        add_library(rocprofiler::rocprofiler-v2 SHARED IMPORTED)
        set_target_properties(rocprofiler::rocprofiler-v2 PROPERTIES
            IMPORTED_LOCATION "${_rocprofiler_lib}/librocprofiler64v2.so"
            INTERFACE_INCLUDE_DIRECTORIES "${_rocprofiler_include};${rocprofiler_INCLUDE_DIR}/v2")
    endif()
endif()
