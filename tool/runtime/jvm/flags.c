#include "runtime/jvm/flags.h"

#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

#include "base/memory.h"

enum {
    MOST_FLAGS = 4096,
    MOST_NAME_BYTES = 32,
    ORIGIN_MASK = 15 /* 0 for a default value */
};

static const char positions_flag[] = "DebugNonSafepoints";

/* False for a name that is longer than any that we look for. */
static bool read_row(const struct jvm *jvm, uint64_t address, struct jvm_object *row,
                     char name[MOST_NAME_BYTES])
{
    return jvm_read_object(jvm, address, jvm->layout.flag_bytes.offset, row) &&
           memory_text(jvm->memory, jvm_get(row, jvm->layout.flag_name), name, MOST_NAME_BYTES);
}

struct jvm_flags jvm_read_flags(const struct jvm *jvm)
{
    const struct jvm_layout *layout = &jvm->layout;
    struct jvm_flags flags = {0};
    const struct {
        const char *name;
        bool *value;
    } switches[] = {{"UseCompressedOops", &flags.compressed_oops},
                    {"UseCompressedClassPointers", &flags.compressed_classes},
                    {"UseCompactObjectHeaders", &flags.compact_headers},
                    {"UseZGC", &flags.zgc}};
    uint64_t address = jvm_read(jvm, 0, layout->flags);
    uint64_t count = jvm_read(jvm, 0, layout->flag_count);
    for (; count > 0 && count < MOST_FLAGS; count--, address += layout->flag_bytes.offset) {
        struct jvm_object row;
        char name[MOST_NAME_BYTES];
        if (!read_row(jvm, address, &row, name))
            continue;
        if (strcmp(name, positions_flag) == 0)
            flags.positions_row = address;
        for (size_t i = 0; i < COUNT_OF(switches); i++)
            if (strcmp(name, switches[i].name) == 0)
                *switches[i].value =
                    memory_number(jvm->memory, jvm_get(&row, layout->flag_address), 1);
    }
    return flags;
}

bool jvm_keep_positions(const struct jvm *jvm, const struct jvm_flags *flags, bool on)
{
    /* The row is read afresh, since the process may have started another program by now. */
    struct jvm_object row;
    char name[MOST_NAME_BYTES];
    if (!read_row(jvm, flags->positions_row, &row, name) || strcmp(name, positions_flag) != 0 ||
        jvm_get(&row, jvm->layout.flag_origin) & ORIGIN_MASK)
        return false;
    uint64_t address = jvm_get(&row, jvm->layout.flag_address);
    uint8_t value = 0;
    if (!memory_read(jvm->memory, address, &value, 1) || value != !on)
        return false;
    value = on;
    struct iovec local = {&value, 1}, remote = {(void *)(uintptr_t)address, 1};
    return process_vm_writev(jvm->memory->pid, &local, 1, &remote, 1, 0) == 1;
}
