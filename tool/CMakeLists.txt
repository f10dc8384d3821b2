include(dependencies.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.c)
add_library(jitscope_tool STATIC ${sources})
target_include_directories(jitscope_tool PUBLIC . ../lib)
target_include_directories(jitscope_tool SYSTEM PRIVATE ${LOADED_LATE_INCLUDE_DIRS}
    ${ZYDIS_INCLUDE_DIR})
target_compile_definitions(jitscope_tool PUBLIC _GNU_SOURCE)
target_link_libraries(jitscope_tool PUBLIC jitscope PkgConfig::TOOL_DEPS ${ZYDIS_LIBRARY} stdc++ m
    ${IBERTY_LIBRARY} ${CMAKE_DL_LIBS})
include(export/html/embed.cmake)

add_executable(jitscope_cli main.c)
target_link_libraries(jitscope_cli PRIVATE jitscope_tool)
set_target_properties(jitscope_cli PROPERTIES
    OUTPUT_NAME jitscope RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
