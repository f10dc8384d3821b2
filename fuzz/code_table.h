/* Asks a filled code table everything that a command might, and checks its answers. */
#ifndef FUZZ_CODE_TABLE_H
#define FUZZ_CODE_TABLE_H

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/index.h"
#include "base/memory.h"
#include "model/code.h"
#include "runtime/names.h"

/* Takes what is read, so that the compiler keeps the reads. */
static volatile uint64_t digest;

static inline void read_text(const char *text)
{
    digest = hash_bytes(digest, text, strlen(text));
}

static inline void exercise_code(const struct code *code)
{
    const struct code_detail *detail = code_detail(code);
    if (detail->bytes)
        digest = hash_bytes(digest, detail->bytes, code->length);
    digest = hash_bytes(digest,
                        detail->unwinding.eh_frame ? detail->unwinding.eh_frame : (const void *)"",
                        detail->unwinding.size + detail->unwinding.header_size);
    const struct jitscope_record *record = &detail->record;
    for (uint32_t i = 0; i < record->ir_count; i++)
        read_text(record->strings + record->ir[i].text);
    for (uint32_t i = 0; i < record->line_count; i++) {
        assert(record->lines[i].offset < code->length);
        assert(i == 0 || record->lines[i - 1].offset <= record->lines[i].offset);
        struct code_frame frames[4];
        size_t count =
            code_frames(code, code->start + record->lines[i].offset, frames, COUNT_OF(frames));
        for (size_t depth = 0; depth < count; depth++) {
            read_text(frames[depth].file);
            read_text(depth + 1 < count ? frames[depth].name : code->name);
        }
    }
    struct name_parts parts;
    code_parts(code, &parts);
    free(name_merged(&parts));
}

static inline void check_range(void *table, uint64_t start, uint64_t length,
                               const struct code *code)
{
    assert(code_table_find(table, start, CODE_END_OF_TIME).code == code);
    assert(code_table_find(table, start + length - 1, CODE_END_OF_TIME).code == code);
}

static inline void exercise_table(struct code_table *table)
{
    for (size_t i = 0; i < code_table_count(table); i++) {
        const struct code *code = code_table_at(table, i);
        assert(code->index == i);
        struct code_hit hit = code_table_find(table, code->start, code->loaded);
        assert(hit.from <= code->loaded && code->loaded <= hit.until);
        assert(code_table_unloaded(table, code) >= code->loaded);
        exercise_code(code);
        size_t count;
        const struct code_patch *patches = code_table_patches(table, code, &count);
        for (size_t j = 0; j < count; j++) {
            assert(patches[j].start - code->start + patches[j].length <= code->length);
            digest = hash_bytes(digest, patches[j].bytes, patches[j].length);
        }
    }
    code_table_flatten(table, false, check_range, table);
}

#endif
