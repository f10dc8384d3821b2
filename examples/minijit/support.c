/* Errors, memory and hashing. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "program.h"

static _Noreturn void finish_failing(const char *format, va_list arguments)
{
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    exit(1);
}

void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("minijit: ", stderr);
    finish_failing(format, arguments);
}

void fail_at(const char *file, struct position at, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s:%u:%u: ", file, at.line, at.column);
    finish_failing(format, arguments);
}

void check(int error, const char *action, const char *path)
{
    if (error < 0)
        fail("cannot %s %s: %s", action, path, strerror(-error));
}

static void *checked(void *memory)
{
    if (!memory)
        fail("out of memory");
    return memory;
}

void *allocate(size_t count, size_t item_size)
{
    return checked(calloc(count, item_size));
}

/* An array's capacity is its count rounded up to a power of two, so it need not be stored. */
static size_t capacity_for(size_t count)
{
    size_t capacity = 1;
    while (capacity < count)
        capacity *= 2;
    return capacity;
}

void *grow(void *array, size_t count, size_t more, size_t item_size)
{
    size_t capacity = capacity_for(count + more);
    if (array && capacity == capacity_for(count))
        return array;
    return checked(realloc(array, capacity * item_size));
}

/* FNV-1a's step; start from any value. */
uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3;
    return hash;
}
