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

typedef int jscope_not_empty; /* for the files that hold nothing on this platform */

#endif
