/* Makes the heap cheap to grow. Page faults are much of the time that a large input takes. */
#ifndef TOOL_BASE_ALLOCATOR_H
#define TOOL_BASE_ALLOCATOR_H

/* From now on, allocations come from huge pages where the system offers them, and freed memory is
 * reused but not given back. For commands that read, write and exit. Call it as often as you like.
 */
void allocator_prefer_speed(void);

#endif
