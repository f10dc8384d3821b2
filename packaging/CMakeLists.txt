include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/jitscope)

install(TARGETS jitscope jitscope_shared EXPORT jitscope)
install(FILES ../include/jitscope.h ../include/jitscope.hpp TYPE INCLUDE)
install(EXPORT jitscope NAMESPACE jitscope:: FILE jitscopeTargets.cmake DESTINATION ${package_dir})
write_basic_package_version_file(jitscopeConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES jitscopeConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/jitscopeConfigVersion.cmake
    DESTINATION ${package_dir})

# Relative to the .pc file itself, so that the prefix can be chosen when installing.
file(RELATIVE_PATH include_from_pc
    ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(TRANSFORM CMAKE_DL_LIBS PREPEND -l OUTPUT_VARIABLE dl_flags)
configure_file(jitscope.pc.in jitscope.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/jitscope.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(NOT JITSCOPE_TOOL)
    return()
endif()

install(TARGETS jitscope_cli)
install(FILES jitscope.bash RENAME jitscope
    DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
foreach(folder site-functions vendor-completions) # under /usr, Debian's zsh reads only the second
    install(FILES jitscope.zsh RENAME _jitscope DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/${folder})
endforeach()
install(FILES jitscope.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
install(FILES ../README.md ../LICENSE TYPE DOC)
install(DIRECTORY ../docs ../examples TYPE DOC PATTERN CMakeLists.txt EXCLUDE)
install(FILES ../bindings/rust/README.md DESTINATION ${CMAKE_INSTALL_DOCDIR}/bindings/rust)
install(DIRECTORY ../adapters TYPE DOC FILES_MATCHING PATTERN README.md PATTERN itt EXCLUDE)

# The man pages come from the tool's --help and from the header, so they cannot drift from them.
if(NOT CMAKE_CROSSCOMPILING)
    add_custom_command(OUTPUT man/man1/jitscope.1
        COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/make-man $<TARGET_FILE:jitscope_cli> man
        DEPENDS jitscope_cli make-man ../include/jitscope.h VERBATIM)
    add_custom_target(man_pages ALL DEPENDS man/man1/jitscope.1)
    install(DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/man/ TYPE MAN)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The jitscope authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "profiler for JIT runtimes, and a library for JITs to report code")
set(CPACK_PACKAGE_DESCRIPTION
    "A JIT reports its code once, and it shows up by name, line and IR in profilers
and debuggers. The tool profiles any JIT runtime with one command.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS # loaded on first use
    "libmicrohttpd12 | libmicrohttpd12t64, libcurl4 | libcurl4t64, libarchive13 | libarchive13t64")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libdebuginfod1 | libdebuginfod1t64")
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_OUTPUT_CONFIG_FILE ${PROJECT_BINARY_DIR}/CPackConfig.cmake)
include(CPack)
