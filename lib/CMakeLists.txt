# Every file is compiled for every platform; those in os/ are empty where they do not apply.
file(GLOB sources CONFIGURE_DEPENDS */*.c)

# The switches of os/parts.h.
get_cmake_property(parts VARIABLES)
list(FILTER parts INCLUDE REGEX "^JITSCOPE_WITH_")
set(switches $<$<BOOL:${JITSCOPE_MINIMAL}>:JITSCOPE_MINIMAL>)
foreach(part ${parts})
    list(APPEND switches ${part}=$<BOOL:${${part}}>)
endforeach()

function(add_objects name)
    add_library(${name} OBJECT ${sources})
    set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
    target_include_directories(${name} PRIVATE . ../include)
    target_compile_definitions(${name} PRIVATE ${switches} ${ARGN})
    if(MSVC)
        target_compile_options(${name} PRIVATE /std:c11
            $<$<C_COMPILER_ID:MSVC>:/experimental:c11atomics>)
    elseif(JITSCOPE_MINIMAL OR parts) # so that --gc-sections drops the rest
        target_compile_options(${name} PRIVATE -ffunction-sections -fdata-sections)
    endif()
endfunction()

add_objects(jitscope_objects)
if(CMAKE_C_VISIBILITY_PRESET STREQUAL "hidden" OR CMAKE_C_FLAGS MATCHES "-fvisibility=hidden")
    add_objects(jitscope_hidden_objects JITSCOPE_API=)
    add_library(jitscope STATIC $<TARGET_OBJECTS:jitscope_hidden_objects>)
else()
    add_library(jitscope STATIC $<TARGET_OBJECTS:jitscope_objects>)
endif()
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
    # A list, not dllexport, since the static library has the same objects.
    set(header ${PROJECT_SOURCE_DIR}/include/jitscope.h)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
    file(READ ${header} text)
    string(REGEX MATCHALL "\nJITSCOPE_API [^(]*" calls "${text}")
    list(TRANSFORM calls REPLACE ".*[ *]" "")
    list(JOIN calls "\n" calls)
    file(GENERATE OUTPUT jitscope.def CONTENT "EXPORTS\n${calls}\n")
    target_sources(jitscope_shared PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/jitscope.def)
    target_link_libraries(jitscope_shared PRIVATE advapi32)
    # The import library must not take the static one's name.
    set_target_properties(jitscope_shared PROPERTIES ARCHIVE_OUTPUT_NAME jitscope_import)
elseif(NOT APPLE)
    target_link_options(jitscope_shared PRIVATE
        LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
endif()
set_target_properties(jitscope_shared PROPERTIES EXPORT_NAME shared)
add_library(jitscope::jitscope ALIAS jitscope)
add_library(jitscope::shared ALIAS jitscope_shared)
