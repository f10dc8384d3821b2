/* The parts that a build can leave out; docs/library.md lists them. Each switch is 0 or 1.
 *
 * Test a switch with a plain `if`, at a part's public calls and where the rest calls into it. All
 * code is then always compiled, and the optimiser drops what it cannot reach. The calls of a part
 * that is left out act as they do on a NULL scope. */
#ifndef JSCOPE_OS_PARTS_H
#define JSCOPE_OS_PARTS_H

#ifdef JITSCOPE_MINIMAL
#define JSCOPE_WITH_DEFAULT 0
#else
#define JSCOPE_WITH_DEFAULT 1
#endif

#ifndef JITSCOPE_WITH_GDB
#define JITSCOPE_WITH_GDB JSCOPE_WITH_DEFAULT
#endif
#ifndef JITSCOPE_WITH_UNWIND
#define JITSCOPE_WITH_UNWIND JSCOPE_WITH_DEFAULT
#endif
#ifndef JITSCOPE_WITH_ETW
#define JITSCOPE_WITH_ETW JSCOPE_WITH_DEFAULT
#endif
#ifndef JITSCOPE_WITH_VTUNE
#define JITSCOPE_WITH_VTUNE JSCOPE_WITH_DEFAULT
#endif
#ifndef JITSCOPE_WITH_PGO
#define JITSCOPE_WITH_PGO JSCOPE_WITH_DEFAULT
#endif
#ifndef JITSCOPE_WITH_COUNTERS
#define JITSCOPE_WITH_COUNTERS JSCOPE_WITH_DEFAULT
#endif
#ifndef JITSCOPE_WITH_SNAPSHOTS
#define JITSCOPE_WITH_SNAPSHOTS JSCOPE_WITH_DEFAULT
#endif
#ifndef JITSCOPE_WITH_IMAGES
#define JITSCOPE_WITH_IMAGES JSCOPE_WITH_DEFAULT
#endif
#ifndef JITSCOPE_WITH_GUEST
#define JITSCOPE_WITH_GUEST JSCOPE_WITH_DEFAULT
#endif
#ifndef JITSCOPE_WITH_EVENTS
#define JITSCOPE_WITH_EVENTS JSCOPE_WITH_DEFAULT
#endif
#ifndef JITSCOPE_WITH_PATCHES
#define JITSCOPE_WITH_PATCHES JSCOPE_WITH_DEFAULT
#endif
#ifndef JITSCOPE_WITH_PIECES
#define JITSCOPE_WITH_PIECES JSCOPE_WITH_DEFAULT
#endif
#ifndef JITSCOPE_WITH_SUBSCRIBERS
#define JITSCOPE_WITH_SUBSCRIBERS JSCOPE_WITH_DEFAULT
#endif

#ifndef JITSCOPE_WITH_FRAMES
#define JITSCOPE_WITH_FRAMES (JSCOPE_WITH_DEFAULT || JITSCOPE_WITH_GDB || JITSCOPE_WITH_UNWIND)
#endif
#ifndef JITSCOPE_WITH_NOTES
#define JITSCOPE_WITH_NOTES (JSCOPE_WITH_DEFAULT || JITSCOPE_WITH_FRAMES)
#endif

/* Either would fail in silence: exceptions would not get through, or stacks would be wrong. */
#if JITSCOPE_WITH_UNWIND && !JITSCOPE_WITH_FRAMES
#error "the unwind output needs frames: define JITSCOPE_WITH_UNWIND as 0 too"
#endif
#if JITSCOPE_WITH_FRAMES && !JITSCOPE_WITH_NOTES
#error "frames need notes: define JITSCOPE_WITH_FRAMES as 0 too"
#endif

#endif
