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
#define JSCOPE_RARE __attribute__((noinline, cold)) /* keeps its caller's usual path lean */
#define JSCOPE_APART __attribute__((noinline))      /* the same, for what is not rare */
#else
#define JSCOPE_PREFETCH(address) ((void)(address))
#define JSCOPE_RARE
#define JSCOPE_APART
#endif

/* _Alignas(8) for a typedef. On 32-bit x86, GCC before 11 misaligns a 64-bit atomic field without
 * one of the two, and later versions say so. */
#ifdef __GNUC__
#define JSCOPE_ALIGNED_8 __attribute__((aligned(8)))
#else
#define JSCOPE_ALIGNED_8
#endif

/* Orders stores for readers in other processes. GCC's ThreadSanitizer refuses a real fence. */
#ifdef __SANITIZE_THREAD__
#define JSCOPE_STORE_FENCE() atomic_signal_fence(memory_order_release)
#else
#define JSCOPE_STORE_FENCE() atomic_thread_fence(memory_order_release)
#endif

#endif
