#include "cmd/natives.h"

#include "native/native.h"

_Static_assert(NATIVE_INLINE_MAX <= ANNOTATION_DEPTH_MAX, "every level must fit");

static bool symbol_at(struct native_image *image, uint64_t offset, struct annotation_symbol *out)
{
    const struct native_symbol *symbol = native_symbol_at(image, offset);
    if (symbol)
        *out = (struct annotation_symbol){symbol->name, symbol->offset, symbol->size};
    return symbol != NULL;
}

static size_t frames_at(struct native_image *image, uint64_t offset, struct code_frame *frames)
{
    struct native_line lines[NATIVE_INLINE_MAX];
    size_t count = native_lines_at(image, offset, lines);
    for (size_t i = 0; i < count; i++) {
        frames[i] = (struct code_frame){.name = i + 1 < count ? lines[i].function : NULL,
                                        .file = lines[i].file ? lines[i].file : "",
                                        .line = lines[i].line,
                                        .column = lines[i].column};
    }
    return count;
}

const struct annotation_natives annotation_natives = {
    .symbol_at = symbol_at,
    .read = native_read,
    .frames_at = frames_at,
    .machine = native_machine,
};
