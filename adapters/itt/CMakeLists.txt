# It needs no header of Intel's: api.h has the layouts.
add_library(jitscope_itt MODULE collector.c methods.c piece.c)
set_target_properties(jitscope_itt PROPERTIES
    C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/adapters)
target_compile_definitions(jitscope_itt PRIVATE _GNU_SOURCE)
target_link_libraries(jitscope_itt PRIVATE jitscope)
# A host may unload it, but the library's exit and fork handlers must stay.
target_link_options(jitscope_itt PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
install(TARGETS jitscope_itt LIBRARY DESTINATION lib/jitscope)
