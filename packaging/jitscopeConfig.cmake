# Gives jitscope::jitscope, the static library, and jitscope::shared.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/jitscopeTargets.cmake)
