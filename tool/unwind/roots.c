/* Where a stack begins in native code that has no tables to say so, as in musl. */
#include <elf.h>
#include <string.h>

#include "base/memory.h"
#include "native/cfi.h"
#include "unwind/rules.h"

static bool is_named(const struct native_symbol *symbol, const char *const *names, size_t count)
{
    for (size_t i = 0; symbol && i < count; i++)
        if (strcmp(symbol->name, names[i]) == 0)
            return true;
    return false;
}

/* A stripped musl has no names for the functions that call main and a thread's routine. On x86-64,
 * each calls through a pointer, moves the result to the first argument, and calls an exit. */
static bool exits_with_result(const struct unwind_place *place)
{
    static const char *const exits[] = {"exit", "pthread_exit", "thrd_exit"};
    uint8_t code[12];
    if (native_machine(place->image) != EM_X86_64 ||
        !native_read(place->image, place->offset - 1, code, sizeof code) || code[0] != 0xFF ||
        (code[1] & 0x38) != 0x10)
        return false;
    size_t at = 2 + (code[2] == 0x48);
    if (code[at] != 0x89 || code[at + 1] != 0xC7 || code[at + 2] != 0xE8)
        return false;
    int32_t distance;
    memcpy(&distance, code + at + 3, sizeof distance);
    uint64_t target = place->offset - 1 + at + 7 + (uint64_t)distance;
    return is_named(native_symbol_at(place->image, target), exits, COUNT_OF(exits));
}

bool unwind_is_root(const struct unwind_place *place)
{
    static const char *const roots[] = {"libc_start_main_stage2", "__libc_start_main", "_start_c",
                                        "_dlstart_c"};
    return native_is_start(place->image, place->offset) || exits_with_result(place) ||
           is_named(native_symbol_at(place->image, place->offset), roots, COUNT_OF(roots));
}
