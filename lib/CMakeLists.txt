# Every file is compiled for every platform; those in os/ are empty where they do not apply.
file(GLOB sources CONFIGURE_DEPENDS */*.c)

add_library(jitscope_objects OBJECT ${sources})
set_target_properties(jitscope_objects PROPERTIES
    POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
target_include_directories(jitscope_objects PRIVATE . ../include)

add_library(jitscope STATIC $<TARGET_OBJECTS:jitscope_objects>)
add_library(jitscope_shared SHARED $<TARGET_OBJECTS:jitscope_objects>)
foreach(target jitscope jitscope_shared)
    set_target_properties(${target} PROPERTIES OUTPUT_NAME jitscope
        ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
    target_include_directories(${target} PUBLIC
        $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
        $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    target_link_libraries(${target} PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
endforeach()
set_target_properties(jitscope_shared PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    # So that debuggers find their interface in a host that has been stripped.
    include(CheckCSourceCompiles)
    set(keep_symbols "-Wl,--export-dynamic-symbol=__jit_debug_*")
    set(CMAKE_REQUIRED_LINK_OPTIONS ${keep_symbols})
    check_c_source_compiles("int main(void) { return 0; }" JITSCOPE_CAN_EXPORT_BY_PATTERN)
    unset(CMAKE_REQUIRED_LINK_OPTIONS)
    if(JITSCOPE_CAN_EXPORT_BY_PATTERN)
        target_link_options(jitscope INTERFACE ${keep_symbols})
    endif()
endif()
if(WIN32)
    # Windows has no visibility attributes; the import library must not take the static one's name.
    set_target_properties(jitscope_shared PROPERTIES ARCHIVE_OUTPUT_NAME jitscope_import)
elseif(NOT APPLE)
    target_link_options(jitscope_shared PRIVATE
        LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
endif()
set_target_properties(jitscope_shared PROPERTIES EXPORT_NAME shared)
add_library(jitscope::jitscope ALIAS jitscope)
add_library(jitscope::shared ALIAS jitscope_shared)
