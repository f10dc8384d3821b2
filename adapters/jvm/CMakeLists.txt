file(GLOB jdks /usr/lib/jvm/default-java /usr/lib/jvm/java /usr/lib/jvm/*)
find_path(JVMTI_INCLUDE_DIR jvmticmlr.h HINTS ENV JAVA_HOME PATHS ${jdks} PATH_SUFFIXES include)
if(NOT JVMTI_INCLUDE_DIR)
    message(STATUS "A JDK's headers are missing, so the JVM's adapter is not built")
    return()
endif()

add_library(jitscope_jvmti MODULE agent.c method.c notes.c tier.c)
set_target_properties(jitscope_jvmti PROPERTIES
    C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/adapters)
target_include_directories(jitscope_jvmti SYSTEM PRIVATE
    ${JVMTI_INCLUDE_DIR} ${JVMTI_INCLUDE_DIR}/linux)
target_compile_definitions(jitscope_jvmti PRIVATE _GNU_SOURCE)
target_link_libraries(jitscope_jvmti PRIVATE jitscope)
# The JVM unloads an agent that fails, but the library's exit and fork handlers must stay.
target_link_options(jitscope_jvmti PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
install(TARGETS jitscope_jvmti LIBRARY DESTINATION lib/jitscope)
