/* Checks and hints that only some compilers have. */
#ifndef JSCOPE_OS_COMPILER_H
#define JSCOPE_OS_COMPILER_H

#if defined(__GNUC__) && !defined(_WIN32)
#define JSCOPE_PRINTF(text, first) __attribute__((format(printf, text, first)))
#else
#define JSCOPE_PRINTF(text, first)
#endif

#ifdef __GNUC__
#define JSCOPE_PREFETCH(address) __builtin_prefetch(address)
#else
#define JSCOPE_PREFETCH(address) ((void)(address))
#endif

#endif
