/* The outside reader. Random bytes would never pass a checksum, so the input is a script. It drives
 * a real scope, also in the middle of the reader's reads, and lays damage over what those reads
 * give. Unless it has forged a checksum, every name that is read must be right. The input is also
 * searched for notes, as a loaded file. */
#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "core/scope.h"
#include "live/dump.h"
#include "live/notes.h"
#include "ui/counters.h"

enum {
    ARENA_BYTES = 8 << 20,
    MOST_BLOCKS = 1024,
    MOST_PATCHES = 64,
    MOST_CHANGES = 128,
    MOST_LOOKS = 12,
    COUNTERS = 4,
    FILE_ADDRESS = 0x10000
};

struct block {
    unsigned char *at;
    size_t size;
    bool is_free;
};

struct patch {
    uint64_t address, bytes;
    size_t size;
};

static _Alignas(16) unsigned char arena[ARENA_BYTES];
static FILE *nowhere;

static struct {
    const uint8_t *input;
    size_t input_size, position, arena_used, block_count, patch_count;
    struct block blocks[MOST_BLOCKS];
    struct patch patches[MOST_PATCHES];
    struct jitscope *scope;
    struct jitscope_counter *counters[COUNTERS];
    struct image {
        uint64_t anchor;
        struct jscope_live_root root;
        int64_t watched;
    } * image;
    unsigned changes, looks, reads_until_change;
    bool forged;
    struct live_dump *dump;
} run;

static uint64_t take(size_t size)
{
    uint64_t value = 0;
    for (; size > 0 && run.position < run.input_size; size--)
        value = value << 8 | run.input[run.position++];
    return value;
}

/* A freed block is the first to be used again, as with malloc. */
static void *allocate(void *context, size_t size)
{
    (void)context;
    for (size_t i = 0; i < run.block_count; i++) {
        if (run.blocks[i].is_free && run.blocks[i].size == size) {
            run.blocks[i].is_free = false;
            return run.blocks[i].at;
        }
    }
    if (run.block_count == MOST_BLOCKS || size > ARENA_BYTES - run.arena_used)
        return NULL;
    run.blocks[run.block_count] = (struct block){arena + run.arena_used, size, false};
    run.arena_used += (size + 15) / 16 * 16;
    return run.blocks[run.block_count++].at;
}

static void release(void *context, void *memory, size_t size)
{
    (void)context, (void)size;
    for (size_t i = 0; i < run.block_count; i++)
        run.blocks[i].is_free |= run.blocks[i].at == memory;
}

/* ---- What the host does ---- */

static void open_scope(void)
{
    struct jitscope_opts opts = {
        .size = sizeof opts, .detail = JITSCOPE_DETAIL_IR, .alloc = allocate, .free = release};
    jitscope_close(run.scope);
    memset(run.counters, 0, sizeof run.counters);
    jitscope_open(&opts, &run.scope);
    jscope_word_set(&run.image->root.first_scope, run.scope ? (uintptr_t)&run.scope->live : 0);
}

static const void *place(uint64_t number)
{
    return (const void *)(uintptr_t)(0x1000 + number * 32);
}

/* The length decides the name. */
static void name_for(char name[300], uint64_t length)
{
    snprintf(name, 300, "%0*u", (int)(length % 256), (unsigned)length);
}

static void add(uint64_t number, uint64_t length, bool detailed)
{
    char name[300];
    name_for(name, length);
    struct jitscope_notes *notes = detailed ? jitscope_notes_new(run.scope) : NULL;
    uint32_t call = jitscope_notes_call(notes, 0, "callee", "a.toy", 1, 1);
    jitscope_notes_inlined(notes, 0, call);
    jitscope_notes_line(notes, 0, "b.toy", 2, 3);
    jitscope_notes_ir(notes, 0, "Add");
    jitscope_notes_prologue(notes, 0);
    struct jitscope_code code = {.size = sizeof code,
                                 .flags = JITSCOPE_CODE_UNTRUSTED,
                                 .start = (uintptr_t)place(number),
                                 .length = length,
                                 .name = name,
                                 .notes = notes};
    jitscope_add_code(run.scope, &code);
    if (detailed)
        jitscope_patch(run.scope, place(number + length % 2), length / 2);
    jitscope_notes_free(notes);
}

/* Thousands of real changes would take a hundred times as long as a usual script. So the count of
 * changes jumps instead, which takes the ring round its end or ahead of the reader. */
static void add_many(uint64_t places, uint64_t choice)
{
    if (run.scope && choice >= 128)
        jscope_word_set(&run.scope->live.changes,
                        run.scope->live.changes + JSCOPE_LIVE_RING + 192 - choice);
    for (uint64_t i = 0; i <= choice % 16 && run.changes++ < MOST_CHANGES; i++)
        add(i % places, 1 + i % 32, false);
}

static void touch_counter(uint64_t choice)
{
    static const char *const names[COUNTERS] = {"a.b", "a_b_total", "a-b", "watched"};
    size_t which = choice % COUNTERS;
    struct jitscope_counter_opts opts = {.size = sizeof opts,
                                         .kind = (uint32_t)which % 3,
                                         .name = names[which],
                                         .unit = choice & 16 ? "seconds" : "bytes",
                                         .watch = which == 3 ? &run.image->watched : NULL,
                                         .watch_size = choice & 8 ? 4 : 8};
    if (choice & 4)
        jitscope_counter_release(run.counters[which]);
    if (choice & 4 || !run.counters[which])
        jitscope_counter_new(run.scope, &opts, &run.counters[which]);
    jitscope_counter_observe(run.counters[which], (int64_t)take(8));
    jitscope_counter_add(run.counters[which], (int64_t)choice);
}

static void change_host(uint64_t choice)
{
    static const char text[70000];
    uint64_t first = take(1), second = take(1);
    struct jitscope_image image = {sizeof image, 0, first, second + 1, "image", "1"};
    if (choice % 8 < 2)
        add(first, second + 1, choice % 8);
    else if (choice % 8 == 2)
        jitscope_move(run.scope, place(first), place(second), choice / 8 * 64);
    else if (choice % 8 == 3)
        jitscope_remove(run.scope, place(first), second * 8);
    else if (choice % 8 == 4)
        touch_counter(first);
    else if (choice % 8 == 5)
        add_many(first + 1, second);
    else if (choice % 8 == 6 && first % 2)
        jitscope_add_source(run.scope, "source", text, second * second);
    else if (choice % 8 == 6)
        jitscope_add_image(run.scope, &image);
    else
        open_scope();
}

/* ---- What the reader sees ---- */

static bool read_patched(uint64_t address, void *into, size_t size)
{
    uint64_t offset = address - (uintptr_t)arena;
    if (offset > run.arena_used + 4096 || size > run.arena_used + 4096 - offset ||
        offset + size > ARENA_BYTES)
        return false;
    memcpy(into, arena + offset, size);
    for (size_t i = 0; i < run.patch_count; i++)
        for (size_t byte = 0; byte < run.patches[i].size; byte++)
            if (run.patches[i].address + byte - address < size)
                ((unsigned char *)into)[run.patches[i].address + byte - address] =
                    (unsigned char)(run.patches[i].bytes >> 8 * byte);
    return true;
}

static bool read_host(struct live_host *host, uint64_t address, void *into, size_t size)
{
    (void)host;
    if (run.reads_until_change && --run.reads_until_change == 0)
        change_host(take(1));
    uint64_t offset = address - FILE_ADDRESS;
    if (offset >= run.input_size || size > run.input_size - offset)
        return read_patched(address, into, size);
    memcpy(into, run.input + offset, size);
    return true;
}

static void patch(uint64_t address, uint64_t bytes, size_t size)
{
    if (run.patch_count < MOST_PATCHES)
        run.patches[run.patch_count++] = (struct patch){address, bytes, size};
}

static uint64_t take_address(void)
{
    const struct block *block = &run.blocks[take(1) % run.block_count];
    return (uintptr_t)block->at + take(2) % block->size;
}

static void scribble(uint64_t choice)
{
    uint64_t address = take_address();
    size_t size = (size_t)1 << choice % 4;
    if (choice & 4) /* at the part of the scope that is read */
        address = (uintptr_t)run.image->root.first_scope + address % 256;
    if (choice & 8)
        patch(address / 8 * 8, take_address() / 8 * 8, 8);
    else
        patch(address / size * size, take(size), size);
}

/* Changes a word of the newest record, and mends its checksum as a lying host would. */
static void forge(void)
{
    static uint64_t copy[4096];
    struct jscope_record *record = (void *)copy;
    if (!run.scope || run.scope->live.changes == 0)
        return;
    uint64_t last = (run.scope->live.changes - 1) % JSCOPE_LIVE_RING;
    uint64_t address = run.scope->registry.ring[last].record, offset = take(1) * 4;
    patch(address + offset, take(4), 4);
    if (!read_patched(address, record, sizeof *record) || record->length > UINT16_MAX)
        return;
    uint64_t size = jscope_record_size(record->label_length, record->payload_size);
    if (size > sizeof copy || !read_patched(address, record, size))
        return;
    run.forged = true;
    patch(address + offsetof(struct jscope_record, check),
          jscope_record_check(record, address, run.scope->live.salt), 4);
}

static const live_addresses *give_anchors(struct live_host *host)
{
    (void)host;
    static uint64_t anchor;
    static const live_addresses anchors = {&anchor, 1, 1};
    anchor = (uintptr_t)&run.image->anchor;
    return &anchors;
}

static bool never_ends(const struct live_host *host)
{
    return host == NULL;
}

static void keep_open(struct live_host *host)
{
    (void)host;
}

/* ---- What the tool does ---- */

static void check_name(uint64_t length, const char *name)
{
    char right[300];
    name_for(right, length);
    if (!run.forged && strcmp(name, right) != 0)
        abort();
}

static void take_event(void *context, const struct live_event *event)
{
    (void)context;
    if (event->type == LIVE_PATCH && event->length <= UINT16_MAX)
        live_dump_patch(run.dump, event->time, event->start, event->length);
    if (event->type != LIVE_ADD)
        return;
    if (event->record->type == JSCOPE_RECORD_CODE)
        check_name(event->length, jscope_record_label(event->record));
    live_dump_add(run.dump, event->time, event->record);
}

static void look(struct live *live, uint64_t choice)
{
    struct readings readings = {0};
    struct code_table *table = code_table_new();
    run.reads_until_change = (unsigned)take(1) % 32;
    if (choice % 4 < 2)
        live_follow(live, choice % 4 ? LIVE_THOROUGH : LIVE_GENTLE, take_event, NULL);
    else if (choice % 4 == 2)
        live_read_code(live, table);
    else
        live_read_counters(live, &readings);
    run.reads_until_change = 0;
    for (size_t i = 0; i < code_table_count(table); i++)
        check_name(code_table_at(table, i)->length, code_table_at(table, i)->name);
    counters_write_table(nowhere, &readings);
    counters_write_csv(nowhere, &readings, 0);
    counters_write_json(nowhere, &readings, 0);
    counters_write_openmetrics(nowhere, &readings);
    readings_free(&readings);
    code_table_free(table);
}

static bool read_no_code(void *context, uint64_t address, void *into, size_t size)
{
    (void)context, (void)address, (void)into, (void)size;
    return false;
}

static void run_script(struct live *live)
{
    while (run.position < run.input_size) {
        uint64_t choice = take(1);
        if (choice < 0x80)
            change_host(choice);
        else if (choice < 0xa0)
            scribble(choice);
        else if (choice < 0xc0)
            forge();
        else if (run.looks++ < MOST_LOOKS)
            look(live, choice);
    }
    look(live, 1);
}

static char folder[] = "/tmp/live-fuzz-XXXXXX";

static void remove_folder(void)
{
    remove(folder);
}

static void remove_dump(void)
{
    static const char *const names[] = {"jit-1.dump", "ir-1.txt"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char *path = xformat("%s/%s", folder, names[i]);
        remove(path);
        free(path);
    }
}

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    (void)argc, (void)argv;
    nowhere = fopen("/dev/null", "w");
    if (!nowhere || !mkdtemp(folder))
        abort();
    return atexit(remove_folder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct live_host host = {1, 0, read_host, give_anchors, never_ends, keep_open};
    memset(arena, 0, run.arena_used);
    memset(&run, 0, sizeof run);
    run.input = data;
    run.input_size = size;

    live_addresses anchors = {0};
    live_find_notes(&host, FILE_ADDRESS, &anchors);
    free(anchors.items);

    run.image = allocate(NULL, sizeof *run.image);
    *run.image =
        (struct image){(uintptr_t)&run.image->root, {JSCOPE_LIVE_MAGIC, JSCOPE_LIVE_VERSION, 0}, 7};
    run.dump =
        live_dump_open(folder, &(struct live_dump_source){1, 62, true, read_no_code, NULL}, 1);
    open_scope();
    struct live *live = live_new(&host);
    run_script(live);
    live_free(live);
    jitscope_close(run.scope);
    live_dump_close(run.dump);
    remove_dump();
    return 0;
}
