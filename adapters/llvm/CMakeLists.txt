# Only a header, which the host compiles against its own LLVM.
install(FILES jitscope_llvm.hpp TYPE INCLUDE)
