# wavetap's @NAME@, under the names that ROCm's package has.

get_filename_component(@NAME@_ROOT_DIR "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(@NAME@_INCLUDE_DIR "${@NAME@_ROOT_DIR}/include")
set(@NAME@_LIB_DIR "${@NAME@_ROOT_DIR}/lib")
set(@NAME@_LIBRARIES @NAME@::@NAME@-shared-library)

if(NOT TARGET @NAME@::@NAME@)
    add_library(${@NAME@_LIBRARIES} SHARED IMPORTED)
    set_target_properties(${@NAME@_LIBRARIES} PROPERTIES
        IMPORTED_LOCATION "${@NAME@_LIB_DIR}/lib@NAME@.so.@VERSION@"
        IMPORTED_SONAME lib@NAME@.so.@MAJOR@
        INTERFACE_INCLUDE_DIRECTORIES "${@NAME@_INCLUDE_DIR}")
    add_library(@NAME@::@NAME@ INTERFACE IMPORTED)
    target_link_libraries(@NAME@::@NAME@ INTERFACE ${@NAME@_LIBRARIES})
endif()
