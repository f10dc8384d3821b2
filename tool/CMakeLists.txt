find_package(PkgConfig REQUIRED)
pkg_check_modules(TOOL_DEPS REQUIRED IMPORTED_TARGET
    libelf libdw zlib libzstd liblzma capstone jansson)
# Only their headers are used here: each is loaded when it is needed.
pkg_check_modules(LOADED_LATE REQUIRED libarchive libcurl libdebuginfod)
pkg_check_modules(HTTP REQUIRED libmicrohttpd)
find_library(ZYDIS_LIBRARY Zydis REQUIRED)
find_library(IBERTY_LIBRARY iberty REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.c)
add_library(jitscope_tool STATIC ${sources})
target_include_directories(jitscope_tool PUBLIC . ../lib PRIVATE ${HTTP_INCLUDE_DIRS}
    ${LOADED_LATE_INCLUDE_DIRS})
target_compile_definitions(jitscope_tool PUBLIC _GNU_SOURCE)
target_link_libraries(jitscope_tool PUBLIC jitscope PkgConfig::TOOL_DEPS ${ZYDIS_LIBRARY} stdc++ m
    ${IBERTY_LIBRARY} ${CMAKE_DL_LIBS})
include(export/html/embed.cmake)

add_executable(jitscope_cli main.c)
target_link_libraries(jitscope_cli PRIVATE jitscope_tool)
set_target_properties(jitscope_cli PROPERTIES
    OUTPUT_NAME jitscope RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
