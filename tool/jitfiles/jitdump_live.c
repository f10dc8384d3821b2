#include "jitfiles/jitdump_live.h"

#include <stdlib.h>

#include "base/number.h"

#define LATEST_SAMPLE_NS 1000000000 /* how long after its time one may still come */

enum {
    SPARE_SOURCE_BYTES = 1 << 20 /* of the newest texts stay for code that is yet to come */
};

struct selection {
    const struct dump *dump;
    struct code_table *table;
    uint64_t since;            /* what died before this time is dropped */
    struct number_map loads;   /* the offset of a load that stays -> its code's index, plus one */
    struct number_map files;   /* hashes of the source names that those use */
    struct number_map patches; /* a hash of a range -> the offset of its last patch */
    size_t later_sources;      /* the bytes of the source records that are yet to be passed */
    dump_bytes *out;
};

static void keep_code(void *context, uint64_t start, uint64_t length, const struct code *code)
{
    struct selection *selection = context;
    (void)start, (void)length;
    if (code->origin == &selection->dump->origin)
        number_map_set(&selection->loads, dump_group_of(selection->dump, code).load,
                       code->index + UINT64_C(1));
}

static void select_code(struct selection *selection)
{
    for (size_t i = 0; i < code_table_load_count(selection->table); i++) {
        const struct code *code = code_table_at(selection->table, i);
        if (code_table_unloaded(selection->table, code) > selection->since)
            keep_code(selection, 0, 0, code);
    }
    code_table_flatten(selection->table, false, keep_code, selection);
}

/* ---- Sources ---- */

static void use_file(struct selection *selection, const char *name)
{
    if (name)
        number_map_set(&selection->files, hash_bytes(0, name, strlen(name)), 1);
}

/* That decodes all the live code, so it is done only if some source must go. */
static void select_sources(struct selection *selection)
{
    const struct dump *dump = selection->dump;
    struct dump_record record;
    for (size_t at = dump->header.size; dump_record_at(dump, at, &record); at += record.size)
        if (dump_extension_type(dump, &record) == JSCOPE_EXTENSION_SOURCE)
            selection->later_sources += record.size;
    if (selection->later_sources <= SPARE_SOURCE_BYTES)
        return;
    for (size_t i = 0; i < selection->loads.items.count; i++) {
        size_t index = selection->loads.items.items[i].value - 1;
        const struct jitscope_record *code =
            &code_detail(code_table_at(selection->table, index))->record;
        use_file(selection, code->file);
        for (uint32_t row = 0; row < code->line_count; row++)
            use_file(selection, code->strings + code->lines[row].file);
    }
}

static bool keeps_source(struct selection *selection, const struct dump_record *record)
{
    const size_t name_at = sizeof(struct jscope_jitdump_extension) + 2 * sizeof(uint32_t);
    bool is_new = selection->later_sources <= SPARE_SOURCE_BYTES;
    selection->later_sources -= record->size;
    if (is_new || record->size <= name_at)
        return is_new;
    const char *name = (const char *)selection->dump->input->data + record->offset + name_at;
    size_t length = strnlen(name, record->size - name_at);
    return number_map_get(&selection->files, hash_bytes(0, name, length)) != 0;
}

/* ---- Patches ---- */

static uint64_t address_in(const struct dump *dump, const struct dump_record *record)
{
    return dump_u64(dump, record->offset + offsetof(struct jscope_jitdump_debug, address));
}

static uint64_t patch_key(const struct dump *dump, const struct dump_record *record)
{
    return hash_word(address_in(dump, record), record->size);
}

static void select_patches(struct selection *selection)
{
    const struct dump *dump = selection->dump;
    struct dump_record record;
    for (size_t at = dump->header.size; dump_record_at(dump, at, &record); at += record.size)
        if (dump_extension_type(dump, &record) == JSCOPE_EXTENSION_PATCH &&
            record.time <= selection->since)
            number_map_set(&selection->patches, patch_key(dump, &record), at);
}

/* Of the old ones, the last of each range stays, if its code does. */
static bool keeps_patch(const struct selection *selection, const struct dump_record *record)
{
    const struct dump *dump = selection->dump;
    if (record->time > selection->since)
        return true;
    if (number_map_get(&selection->patches, patch_key(dump, record)) != record->offset)
        return false;
    const struct code *code =
        code_table_find(selection->table, address_in(dump, record), record->time).code;
    return code && code->origin == &dump->origin &&
           number_map_get(&selection->loads, dump_group_of(dump, code).load);
}

/* ---- Writing ---- */

/* Gives where the copy starts. */
static size_t put_bytes(const struct selection *selection, size_t offset, size_t size)
{
    dump_bytes *out = selection->out;
    vec_reserve(out, size);
    memcpy(out->items + out->count, selection->dump->input->data + offset, size);
    out->count += size;
    return out->count - size;
}

static void put_record(const struct selection *selection, size_t offset)
{
    struct dump_record record;
    if (offset && dump_record_at(selection->dump, offset, &record))
        put_bytes(selection, offset, record.size);
}

static void set_word(const struct selection *selection, size_t at, uint64_t word)
{
    word = selection->dump->swapped ? __builtin_bswap64(word) : word;
    memcpy(selection->out->items + at, &word, sizeof word);
}

/* Code that was moved becomes a load at its new place. Its lines are of the old one, and go. */
static void put_code(const struct selection *selection, const struct code *code,
                     const struct dump_record *record)
{
    struct dump_group group = dump_group_of(selection->dump, code);
    struct dump_load load;
    if (!dump_parse_load(selection->dump, record, &load))
        return;
    if (!(code->flags & CODE_MOVED)) {
        put_record(selection, group.notes);
        put_record(selection, group.lines);
    }
    put_record(selection, group.unwinding);
    size_t at = put_bytes(selection, record->offset, record->size);
    if (code->flags & CODE_MOVED) {
        set_word(selection, at + offsetof(struct jscope_jitdump_prefix, time), code->loaded);
        at += load.shift;
        set_word(selection, at + offsetof(struct jscope_jitdump_load, vma), code->start);
        set_word(selection, at + offsetof(struct jscope_jitdump_load, address), code->start);
    }
}

void dump_put_live(const struct dump *dump, struct code_table *table, uint64_t earliest,
                   dump_bytes *out)
{
    uint64_t second_ago = number_max(dump->summary.last_time, LATEST_SAMPLE_NS) - LATEST_SAMPLE_NS;
    struct selection selection = {
        .dump = dump, .table = table, .since = number_max(second_ago, earliest), .out = out};
    select_code(&selection);
    select_sources(&selection);
    select_patches(&selection);
    put_bytes(&selection, 0, dump->header.size);
    struct dump_record record;
    for (size_t at = dump->header.size; dump_record_at(dump, at, &record); at += record.size) {
        int type = dump_extension_type(dump, &record);
        uint64_t number = number_map_get(&selection.loads, at);
        if (number)
            put_code(&selection, code_table_at(table, number - 1), &record);
        else if (type == JSCOPE_EXTENSION_IMAGE ||
                 (type == JSCOPE_EXTENSION_UNLOAD && record.time > selection.since) ||
                 (type == JSCOPE_EXTENSION_PATCH && keeps_patch(&selection, &record)) ||
                 (type == JSCOPE_EXTENSION_SOURCE && keeps_source(&selection, &record)))
            put_record(&selection, at);
    }
    number_map_free(&selection.loads);
    number_map_free(&selection.files);
    number_map_free(&selection.patches);
}
