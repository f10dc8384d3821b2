/* Must come before any system header, since the library is built as strict C11. */
#ifndef JSCOPE_OS_PLATFORM_H
#define JSCOPE_OS_PLATFORM_H

#ifndef _WIN32
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#ifndef _DARWIN_C_SOURCE
#define _DARWIN_C_SOURCE
#endif
#ifndef _FILE_OFFSET_BITS
#define _FILE_OFFSET_BITS 64
#endif
#endif

#if defined(_MSC_VER) && !defined(__STDC_VERSION__)
#error "with MSVC 17.5 or later, compile jitscope with /std:c11 /experimental:c11atomics"
#endif
#if defined(_MSC_VER) && !defined(_CRT_SECURE_NO_WARNINGS)
#define _CRT_SECURE_NO_WARNINGS
#endif

typedef int jscope_not_empty; /* for the files that hold nothing on this platform */

#endif
