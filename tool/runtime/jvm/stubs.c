/* Most blobs are one stub, and have its name. Two kinds hold many: those of StubRoutines, such as
 * the array copies, which a list of StubCodeDescs describes, and the chunks of dispatch stubs. */
#include "runtime/jvm/stubs.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/number.h"
#include "runtime/jvm/spelling.h"

enum {
    MOST_DESCRIPTIONS = 2048,
    MOST_CHUNK_BYTES = 64 << 10,
    MOST_DISPATCH_BYTES = 1024
};

struct stub {
    struct range range;
    uint64_t name_address;
    const char *name;
};

typedef VEC(struct stub) stub_vec;

/* What a blob's note holds. */
struct stubs {
    stub_vec described;
    struct range_map logged;
};

/* The words of a StubCodeDesc. Its end follows its start, and JDK 8 has an index before both. */
enum description_word {
    NEXT,
    GROUP,
    NAME,
    START
};

static void read_descriptions(const struct jvm *jvm, struct range code, stub_vec *stubs)
{
    uint64_t words[START + 3] = {memory_number(jvm->memory, jvm->symbols.private.stub_list, 8)};
    const uint64_t *bounds = &words[START + (jvm->version == 8)];
    size_t size = (size_t)(bounds + 2 - words) * sizeof *words;
    for (unsigned i = 0; i < MOST_DESCRIPTIONS && words[NEXT]; i++) {
        if (!memory_read(jvm->memory, words[NEXT], words, size))
            break;
        if (code.start <= bounds[0] && bounds[0] < bounds[1] && bounds[1] <= code.end)
            *vec_push(stubs) = (struct stub){{bounds[0], bounds[1]}, words[NAME], NULL};
    }
}

/* A VtableStub, which its code follows. */
struct dispatch_header {
    uint64_t next;
    int16_t index, jump_offset, load_offset;
    uint8_t is_vtable;
};

static bool is_dispatch_header(const struct dispatch_header *header, uint64_t address)
{
    return (!header->next || number_distance(header->next, address) <= INT32_MAX) &&
           header->index >= 0 && header->load_offset >= 0 &&
           header->load_offset < header->jump_offset && header->jump_offset < MOST_DISPATCH_BYTES &&
           header->is_vtable <= 1;
}

/* A chunk fills up over time, so a stub is taken to end with its jump. */
static void find_dispatch_stubs(const struct jvm *jvm, struct range code, stub_vec *stubs)
{
    uint64_t size = number_min(code.end - code.start, MOST_CHUNK_BYTES);
    uint8_t *bytes = memory_copy(jvm->memory, code.start, size);
    struct dispatch_header header;
    for (uint64_t at = 0; bytes && at + sizeof header < size; at += sizeof header.next) {
        memcpy(&header, bytes + at, sizeof header);
        uint64_t start = code.start + at + sizeof header;
        if (is_dispatch_header(&header, start))
            *vec_push(stubs) = (struct stub){
                {start, number_min(start + (uint64_t)header.jump_offset + 3, code.end)},
                .name = header.is_vtable ? "vtable stub" : "itable stub"};
    }
    free(bytes);
}

/* The stub that covers the address, or else the gap between its neighbours. */
static struct stub choose(const stub_vec *stubs, const struct jvm_blob *blob, uint64_t address)
{
    struct stub gap = {blob->code, .name = blob->name};
    for (size_t i = 0; i < stubs->count; i++) {
        struct range range = stubs->items[i].range;
        if (range.end <= address)
            gap.range.start = number_max(gap.range.start, range.end);
        else if (range.start > address)
            gap.range.end = number_min(gap.range.end, range.start);
        else
            return stubs->items[i];
    }
    return gap;
}

static void free_stubs(void *note)
{
    struct stubs *stubs = note;
    free(stubs->described.items);
    range_map_clear(&stubs->logged);
    free(stubs);
}

static struct stubs *stubs_of(const struct jvm *jvm, struct jvm_blob *blob)
{
    if (blob->note)
        return blob->note;
    struct stubs *stubs = xmalloc(sizeof *stubs);
    *stubs = (struct stubs){.logged.release = free};
    if (strncmp(blob->name, "StubRoutines", 12) == 0 || strstr(blob->name, "MethodHandles"))
        read_descriptions(jvm, blob->code, &stubs->described);
    blob->note = stubs;
    blob->free_note = free_stubs;
    return stubs;
}

static void log_stub(const struct jvm *jvm, struct code_log *log, const struct jvm_blob *blob,
                     struct stub stub)
{
    char name[sizeof blob->name];
    if (!stub.name)
        stub.name =
            memory_text(jvm->memory, stub.name_address, name, sizeof name) ? name : blob->name;
    char *symbol = jvm_spell_symbol("Stub", stub.name, NULL, 0);
    struct logged_function function = {symbol, stub.name, "Stub", .kind = JITSCOPE_KIND_STUB};
    code_log_add(log, &(struct logged_code){.start = stub.range.start,
                                            .length = stub.range.end - stub.range.start,
                                            .function = function});
    free(symbol);
}

void jvm_stub_log(const struct jvm *jvm, struct code_log *log, struct jvm_blob *blob,
                  uint64_t address)
{
    struct stubs *stubs = stubs_of(jvm, blob);
    if (range_map_find(&stubs->logged, address))
        return;
    bool is_chunk = strcmp(blob->name, "vtable chunks") == 0;
    if (is_chunk) {
        stubs->described.count = 0;
        find_dispatch_stubs(jvm, blob->code, &stubs->described);
    }
    struct stub stub = choose(&stubs->described, blob, address);
    if (is_chunk && stub.name == blob->name)
        stub.range = (struct range){address, address + 1}; /* the gap may get stubs yet */
    log_stub(jvm, log, blob, stub);
    struct range *logged = xmalloc(sizeof *logged);
    *logged = stub.range;
    range_map_add(&stubs->logged, logged);
    blob->note_bytes += 4 * sizeof *logged;
}
