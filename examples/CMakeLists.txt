# The examples make machine code, so they are for the systems whose code they know.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
    return()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
    set(cpu x86_64)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
    set(cpu aarch64)
else()
    return()
endif()

function(add_example name)
    add_executable(${name} ${ARGN})
    target_link_libraries(${name} PRIVATE jitscope::jitscope)
    target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
    # So that stacks go on below the generated code, with no DWARF.
    target_compile_options(${name} PRIVATE -fno-omit-frame-pointer)
endfunction()

add_example(hello hello.c)
add_example(sigprof sigprof.c)
add_example(crash crash.c)
add_example(bytecode bytecode.c)

file(GLOB minijit_sources CONFIGURE_DEPENDS minijit/*.c)
list(FILTER minijit_sources EXCLUDE REGEX "/cpu_[^/]*$")
add_example(minijit ${minijit_sources} minijit/cpu_${cpu}.c)
