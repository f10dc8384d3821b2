/* JVMTI does not say which compiler made a method. HotSpot keeps that in a header shortly before
 * the code, and exports a table of its structures' layouts for debuggers. The header is found by
 * the pointer to the method that it holds. Memory is read through a system call, so a JVM that is
 * laid out otherwise only loses its tiers. */
#include "agent.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    CHUNK_BYTES = 1024,       /* divides a page, so a chunk is readable as a whole or not at all */
    MAX_DISTANCE = 256 * 1024 /* relocations and constants lie between the header and the code */
};

/* Offsets in the header, or 0 if unknown. */
static uint64_t method_offset, level_offset;
static pid_t pid; /* a JVM forks only to exec */

static bool fetch(uintptr_t address, void *to, size_t size)
{
    struct iovec local = {to, size}, remote = {(void *)address, size};
    return process_vm_readv(pid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

static uint64_t exported_number(void *jvm, const char *name)
{
    const uint64_t *number = dlsym(jvm, name);
    return number ? *number : 0;
}

static uint64_t field_offset(void *jvm, const char *type, const char *field)
{
    const char *const *table = dlsym(jvm, "gHotSpotVMStructs");
    uint64_t stride = exported_number(jvm, "gHotSpotVMStructEntryArrayStride");
    uint64_t type_at = exported_number(jvm, "gHotSpotVMStructEntryTypeNameOffset");
    uint64_t field_at = exported_number(jvm, "gHotSpotVMStructEntryFieldNameOffset");
    uint64_t offset_at = exported_number(jvm, "gHotSpotVMStructEntryOffsetOffset");
    if (!table || !*table || !stride || !field_at || !offset_at)
        return 0;
    for (const char *row = *table;; row += stride) {
        const char *row_type = *(const char *const *)(row + type_at);
        const char *row_field = *(const char *const *)(row + field_at);
        if (!row_type || !row_field)
            return 0;
        if (strcmp(row_type, type) == 0 && strcmp(row_field, field) == 0)
            return *(const uint64_t *)(row + offset_at);
    }
}

void tier_prepare(jvmtiEnv *jvmti)
{
    Dl_info library;
    void *jvm =
        dladdr(*jvmti, &library) ? dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!jvm)
        return;
    pid = getpid();
    level_offset = field_offset(jvm, "nmethod", "_comp_level");
    method_offset = field_offset(jvm, "nmethod", "_method");
    if (!method_offset)
        method_offset = field_offset(jvm, "CompiledMethod", "_method");
    dlclose(jvm);
}

/* The address of the nearest word before `end` that has the value, or 0. */
static uintptr_t find_before(uintptr_t end, uintptr_t value)
{
    uintptr_t words[CHUNK_BYTES / sizeof(uintptr_t)];
    for (uintptr_t chunk = end - end % CHUNK_BYTES; end - chunk < MAX_DISTANCE;
         chunk -= CHUNK_BYTES) {
        if (!fetch(chunk, words, sizeof words))
            return 0;
        for (size_t i = sizeof words / sizeof *words; i-- > 0;)
            if (words[i] == value && chunk + i * sizeof *words < end)
                return chunk + i * sizeof *words;
    }
    return 0;
}

const char *tier_of(jmethodID method, const void *code)
{
    /* Levels 2 and 3 count calls and types for C2, which makes them slower than level 1. */
    static const char *const tiers[] = {"Wrapper", "C1", "C1 profiling", "C1 profiling", "C2"};
    uintptr_t pointer = 0;
    if (!method_offset || !level_offset || !fetch((uintptr_t)method, &pointer, sizeof pointer))
        return NULL;
    uintptr_t field = pointer ? find_before((uintptr_t)code, pointer) : 0;
    uint8_t level = 0; /* the low byte of a field that has been narrowed over time */
    if (!field || !fetch(field - method_offset + level_offset, &level, sizeof level))
        return NULL;
    return level < sizeof tiers / sizeof *tiers ? tiers[level] : NULL;
}
