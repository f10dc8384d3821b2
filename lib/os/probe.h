/* USDT probes of the provider `jitscope`. Each is one nop until a tracer attaches. */
#ifndef JSCOPE_OS_PROBE_H
#define JSCOPE_OS_PROBE_H

#if defined(__linux__) && defined(__has_include)
#if __has_include(<sys/sdt.h>)
#include <sys/sdt.h>
#ifdef __clang__ /* it blames that header's macros on their user */
#pragma clang diagnostic ignored "-Wgnu-zero-variadic-macro-arguments"
#endif
#define JSCOPE_PROBE6(name, a, b, c, d, e, f) STAP_PROBE6(jitscope, name, a, b, c, d, e, f)
#define JSCOPE_PROBE3(name, a, b, c) STAP_PROBE3(jitscope, name, a, b, c)
#define JSCOPE_PROBE4(name, a, b, c, d) STAP_PROBE4(jitscope, name, a, b, c, d)
#endif
#endif

#ifndef JSCOPE_PROBE3
#define JSCOPE_PROBE6(name, ...) ((void)0)
#define JSCOPE_PROBE3(name, a, b, c) ((void)(a), (void)(b), (void)(c))
#define JSCOPE_PROBE4(name, a, b, c, d) ((void)(a), (void)(b), (void)(c), (void)(d))
#endif

#endif
