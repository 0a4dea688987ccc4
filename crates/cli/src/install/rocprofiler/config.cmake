# wavetap's librocprofiler64: the targets rocprofiler::rocprofiler and rocprofiler::rocprofiler-v2.

get_filename_component(_rocprofiler_root "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(rocprofiler_LIBRARY "${_rocprofiler_root}/lib/librocprofiler64.so")
set(rocprofiler_INCLUDE_DIR "${_rocprofiler_root}/include/rocprofiler")
include("${CMAKE_CURRENT_LIST_DIR}/Findrocprofiler.cmake")
