find_package(PkgConfig REQUIRED)
pkg_check_modules(TOOL_DEPS REQUIRED IMPORTED_TARGET
    libelf libdw zlib libzstd capstone libmicrohttpd)
find_library(ZYDIS_LIBRARY Zydis REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS base/*.c model/*.c read/*.c record/*.c write/*.c cmd/*.c)
add_library(jitscope_tool STATIC ${sources})
target_include_directories(jitscope_tool PUBLIC . ../lib)
target_compile_definitions(jitscope_tool PUBLIC _GNU_SOURCE)
target_link_libraries(jitscope_tool PUBLIC jitscope PkgConfig::TOOL_DEPS ${ZYDIS_LIBRARY} stdc++ m)
include(write/html/embed.cmake)

add_executable(jitscope_cli main.c)
target_link_libraries(jitscope_cli PRIVATE jitscope_tool)
set_target_properties(jitscope_cli PROPERTIES
    OUTPUT_NAME jitscope RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
