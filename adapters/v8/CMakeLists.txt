# Headers beside the node on PATH come first, since an addon loads only into its own version.
find_program(NODE_PROGRAM NAMES node nodejs)
get_filename_component(node_folder "${NODE_PROGRAM}" REALPATH)
get_filename_component(node_folder "${node_folder}" DIRECTORY)
find_path(NODE_INCLUDE_DIR v8-callbacks.h HINTS ${node_folder}/../include PATH_SUFFIXES node)
if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux OR CMAKE_CROSSCOMPILING
   OR NOT EXISTS ${NODE_INCLUDE_DIR}/node_version.h)
    message(STATUS "Node's headers are missing, so its adapter is not built")
    return()
endif()

set(version_header ${NODE_INCLUDE_DIR}/node_version.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${version_header})
file(READ ${version_header} versions)
string(REGEX MATCH "define NODE_MAJOR_VERSION ([0-9]+)" match "${versions}")
set(major ${CMAKE_MATCH_1})
string(REGEX MATCH "define NODE_MODULE_VERSION ([0-9]+)" match "${versions}")
set(abi ${CMAKE_MATCH_1})
# V8's API changes with each release, and that must not break the rest of the build.
if(NOT major OR major LESS 18 OR major GREATER 26)
    message(STATUS "Node ${major} is not one of 18 to 26, so its adapter is not built")
    return()
endif()

include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
    message(STATUS "There is no C++ compiler, so Node's adapter is not built")
    return()
endif()
enable_language(CXX)
set(standard 17)
if(major GREATER 22)
    set(standard 20)
endif()

# V8's symbols come from node. The loader picks the file by the version of node's ABI.
set(folder ${PROJECT_BINARY_DIR}/adapters/node)
add_library(jitscope_node MODULE addon.cc)
set_target_properties(jitscope_node PROPERTIES PREFIX "" OUTPUT_NAME jitscope-${abi} SUFFIX .node
    LIBRARY_OUTPUT_DIRECTORY ${folder} CXX_STANDARD ${standard} CXX_VISIBILITY_PRESET hidden)
target_include_directories(jitscope_node SYSTEM PRIVATE ${NODE_INCLUDE_DIR})
target_compile_options(jitscope_node PRIVATE -fno-rtti)
target_link_libraries(jitscope_node PRIVATE jitscope)
# Node unloads a worker's addons, but the scope and the library's exit handler must stay.
target_link_options(jitscope_node PRIVATE LINKER:-Bsymbolic-functions LINKER:-z,nodelete)
configure_file(jitscope.js ${folder}/jitscope.js COPYONLY)
install(TARGETS jitscope_node LIBRARY DESTINATION lib/jitscope/node)
install(FILES jitscope.js DESTINATION lib/jitscope/node)
