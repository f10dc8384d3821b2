# Finds the tool's libraries, and names all that are missing or of a wrong version in one message.
find_package(PkgConfig)
include(CheckFunctionExists)
include(CheckIncludeFile)
set(problems "")

macro(lacks what remedy)
    string(APPEND problems "  ${what}: ${remedy}\n")
endmacro()

# Each is MODULE=DEBIAN_PACKAGE. Sets PREFIX_INCLUDE_DIRS, and makes the target PkgConfig::PREFIX.
macro(find_modules prefix)
    set(modules "")
    foreach(pair ${ARGN})
        string(REGEX MATCH "(.*)=(.*)" pair ${pair})
        set(module ${CMAKE_MATCH_1})
        set(package ${CMAKE_MATCH_2})
        pkg_check_modules(JITSCOPE_${module} QUIET ${module})
        if(JITSCOPE_${module}_FOUND)
            list(APPEND modules ${module})
        else()
            lacks("${module} is missing" "install ${package}")
        endif()
    endforeach()
    if(modules)
        pkg_check_modules(${prefix} QUIET IMPORTED_TARGET ${modules})
    endif()
endmacro()

# What is refused must be looked for again, after the remedy.
macro(forget)
    foreach(name ${ARGN})
        unset(${name} CACHE)
    endforeach()
endmacro()

if(PKG_CONFIG_FOUND)
    find_modules(TOOL_DEPS libelf=libelf-dev libdw=libdw-dev zlib=zlib1g-dev libzstd=libzstd-dev
        liblzma=liblzma-dev capstone=libcapstone-dev jansson=libjansson-dev)
    # Only their headers are used here: each is loaded when it is needed.
    find_modules(LOADED_LATE libarchive=libarchive-dev libcurl=libcurl4-openssl-dev
        libdebuginfod=libdebuginfod-dev libmicrohttpd=libmicrohttpd-dev)
else()
    lacks("pkg-config is missing" "install pkg-config")
endif()

if(JITSCOPE_capstone_FOUND AND NOT JITSCOPE_capstone_VERSION MATCHES "^[45]\\.")
    lacks("Capstone ${JITSCOPE_capstone_VERSION} is not 4 or 5"
        "install one of those, and name its folder in CMAKE_PREFIX_PATH")
    forget(JITSCOPE_capstone_FOUND TOOL_DEPS_FOUND pkgcfg_lib_TOOL_DEPS_capstone)
endif()

find_path(ZYDIS_INCLUDE_DIR Zydis/Zydis.h)
find_library(ZYDIS_LIBRARY Zydis)
set(zydis_version "")
if(ZYDIS_INCLUDE_DIR AND ZYDIS_LIBRARY)
    file(STRINGS ${ZYDIS_INCLUDE_DIR}/Zydis/Zydis.h zydis_version REGEX "define ZYDIS_VERSION ")
endif()
if(NOT zydis_version MATCHES "0x0004")
    lacks("Zydis 4 is missing" "install libzydis-dev 4, or where the system has none, build\n\
    Zydis 4 with -DZYDIS_BUILD_SHARED_LIB=ON, install it, and name its folder in CMAKE_PREFIX_PATH")
    forget(ZYDIS_INCLUDE_DIR ZYDIS_LIBRARY)
endif()

find_library(IBERTY_LIBRARY iberty)
if(NOT IBERTY_LIBRARY)
    lacks("libiberty is missing" "install libiberty-dev")
endif()

check_include_file(linux/openat2.h JITSCOPE_HAS_OPENAT2)
if(NOT JITSCOPE_HAS_OPENAT2)
    lacks("linux/openat2.h is missing" "install linux-libc-dev 5.6 or later; the kernel may be older")
    forget(JITSCOPE_HAS_OPENAT2)
endif()

check_function_exists(closefrom JITSCOPE_HAS_CLOSEFROM)
if(NOT JITSCOPE_HAS_CLOSEFROM)
    lacks("the C library has no closefrom" "build on a system with glibc 2.34 or later")
    forget(JITSCOPE_HAS_CLOSEFROM)
endif()

if(problems)
    message(FATAL_ERROR "The tool cannot be built. The packages have Debian's names:\n${problems}"
        "The library needs none of these: -DJITSCOPE_TOOL=OFF builds it alone.")
endif()
