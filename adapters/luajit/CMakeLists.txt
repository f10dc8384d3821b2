find_path(LUAJIT_INCLUDE_DIR luajit.h PATH_SUFFIXES luajit-2.1 luajit)
if(NOT LUAJIT_INCLUDE_DIR)
    message(STATUS "LuaJIT's headers are missing, so its adapter is not built")
    return()
endif()

# The Lua half is compiled in, so that the adapter is one file.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS traces.lua)
file(READ traces.lua hex HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
file(GENERATE OUTPUT traces.inc CONTENT "${bytes}\n")

# Lua's own symbols come from the host, which may have LuaJIT linked statically.
add_library(jitscope_luajit MODULE module.c)
set_target_properties(jitscope_luajit PROPERTIES PREFIX "" OUTPUT_NAME jitscope)
target_include_directories(jitscope_luajit SYSTEM PRIVATE ${LUAJIT_INCLUDE_DIR})
target_include_directories(jitscope_luajit PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(jitscope_luajit PRIVATE _GNU_SOURCE)
target_link_libraries(jitscope_luajit PRIVATE jitscope)
# It calls its own copy of the library, whose exit and fork handlers must outlive lua_close.
target_link_options(jitscope_luajit PRIVATE LINKER:-Bsymbolic-functions LINKER:-z,nodelete)
install(TARGETS jitscope_luajit LIBRARY DESTINATION lib/jitscope/luajit)
