#include "runtime/dotnet/stubs.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum {
    PAGE_BYTES = 4096,
    ALIGNMENT = 8
};

/* The first bytes of each, in hex, where `..` is any byte. Symbols are those of .NET 10's perf map,
 * where it has one. */
static const struct {
    const char *symbol;
    uint32_t size;
    const char *start;
} stubs[] = {
    {"stub Allocate<FixupPrecode>", 24, "ff25....00004c8b15....0000ff25"},
    {"stub Allocate<StubPrecode>", 16, "4c8b15....0000ff25"},
    {"stub Allocate<CallCountingStub>", 24, "488b05....000066ff0874"},
    {"stub GenerateLookupStub<GenerateLookupStub>", 24, "9048b8................5048b8"},
    {"stub GenerateDispatchStub<GenerateDispatchStub>", 32, "48b8................4839079048b8"},
    {"stub GenerateResolveStub<GenerateResolveStub>", 104, "488b075249ba................488bd0"},
    {"stub GenerateVTableCallStub<GenerateVTableCallStub>", 16, "488b07488b40..ff"},
    {"stub GenerateVTableCallStub<GenerateVTableCallStub>", 16, "488b07488b80........ff"},
    {"stub InitThreadManagerPerfMapData<JIT_CopiedWriteBarriers>", 272,
     "c3662e0f1f8400000000000f1f440000"},
};

static bool starts_with(const uint8_t *code, size_t size, const char *pattern)
{
    for (size_t i = 0; pattern[2 * i]; i++) {
        const char digits[] = {pattern[2 * i], pattern[2 * i + 1], '\0'};
        if (i == size || (digits[0] != '.' && strtoul(digits, NULL, 16) != code[i]))
            return false;
    }
    return true;
}

const char *stub_recognise(const struct memory *memory, uint64_t address, struct range *extent)
{
    uint8_t page[PAGE_BYTES];
    size_t offset = address % PAGE_BYTES;
    if (!memory_read(memory, address - offset, page, sizeof page))
        return NULL;
    for (size_t back = offset % ALIGNMENT; back <= offset; back += ALIGNMENT) {
        size_t start = offset - back;
        for (size_t i = 0; i < COUNT_OF(stubs); i++) {
            if (back < stubs[i].size &&
                starts_with(page + start, sizeof page - start, stubs[i].start)) {
                *extent = (struct range){address - back, address - back + stubs[i].size};
                return stubs[i].symbol;
            }
        }
    }
    *extent = (struct range){address, address + 1};
    return page[offset] ? "stub Other<Stub>" : NULL; /* freed code is zeroed */
}
