/* The reader of V8, on an image of a process's memory.
 *
 * The input is that memory, at IMAGE_START. It begins with a `struct header`, has V8's builtins at
 * BUILTINS, and all of it also serves as each sample's copy of the stack. */
#include <stdlib.h>

#include "runtime/node/frames.h"

enum {
    IMAGE_START = 0x10000,
    PAGE_BYTES = 4096,
    WASM_STATE = 0x80,
    BUILTINS = 0x100,
    BUILTIN_BYTES = 0x20,
    BUILTINS_END = BUILTINS + (V8_LEAVES_SPARKPLUG + 1) * BUILTIN_BYTES,
    MOST_STEPS = 16
};

struct header {
    uint16_t version;
    uint16_t changed; /* a byte that differs in the second round, after a collection */
    struct {
        uint16_t pc, sp, fp, other; /* offsets in the image; `other` is in all other registers */
    } samples[8];
};

struct image {
    uint8_t *bytes;
    size_t size; /* whole pages */
};

static bool read_image(const struct memory *memory, uint64_t address, void *bytes, size_t size)
{
    const struct image *image = memory->context;
    uint64_t offset = address - IMAGE_START;
    if (offset > image->size || size > image->size - offset)
        return false;
    memcpy(bytes, image->bytes + offset, size);
    return true;
}

static enum walk_owner owner_of(const struct walk *walk, uint64_t address)
{
    uint64_t offset = address - IMAGE_START;
    return offset >= walk->stack_size ? WALK_NOTHING
           : offset < BUILTINS_END    ? WALK_FILE
                                      : WALK_ANONYMOUS;
}

/* With no count of collections to be found, the reader checks everything again at each tick. */
static struct v8_layout layout_of(const struct v8_version *version)
{
    struct v8_layout layout = {.version = *version,
                               .type_code = 200,
                               .type_stream = 201,
                               .type_shared = 202,
                               .type_scope = 203,
                               .type_script = 204,
                               .type_bytecode = 205,
                               .kind_sparkplug = 10,
                               .function_shared = 24,
                               .shared_name = 16,
                               .shared_script = 32,
                               .scope_variables = version->major < 13 ? 3 : 5,
                               .bytecode_data = 64,
                               .bytecode_count = 200,
                               .operand_counts = {6, 4, [14] = 3, 3, 1, [44] = 1},
                               .wasm_state = IMAGE_START + WASM_STATE,
                               .heap_collections = 8};
    memset(layout.bytecode_sizes, 2, sizeof layout.bytecode_sizes);
    return layout;
}

static struct v8_builtins builtins_of(const uint8_t *data)
{
    struct v8_builtins builtins = {.size = BUILTINS_END - BUILTINS};
    builtins.code = memcpy(xmalloc(builtins.size), data + BUILTINS, builtins.size);
    for (uint32_t role = 0; role <= V8_LEAVES_SPARKPLUG; role++)
        *vec_push(&builtins.list) =
            (struct v8_builtin){role * BUILTIN_BYTES, BUILTIN_BYTES, "StarWideHandler", role};
    v8_builtins_add_copy(&builtins, IMAGE_START + BUILTINS);
    return builtins;
}

static void take_samples(struct v8_frames *frames, const struct header *header, struct walk *walk)
{
    for (size_t i = 0; i < COUNT_OF(header->samples) && header->samples[i].pc; i++) {
        for (size_t number = 0; number < WALK_REGISTERS; number++)
            walk->registers[number] = IMAGE_START + (uint64_t)header->samples[i].other;
        walk->registers[WALK_R9] = header->samples[i].other;
        walk->registers[WALK_PC] = IMAGE_START + (uint64_t)header->samples[i].pc;
        walk->registers[WALK_SP] = IMAGE_START + (uint64_t)header->samples[i].sp;
        walk->registers[WALK_FP] = IMAGE_START + (uint64_t)header->samples[i].fp;
        walk->count = 0;
        walk->interrupted = true;
        for (int step = 0; step < MOST_STEPS && v8_frames_step(frames, walk) == STEP_CALLER; step++)
            walk->interrupted = false;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct walk walk = {.owner = owner_of, .stack_start = IMAGE_START};
    struct header header;
    if (size < BUILTINS_END)
        return 0;
    memcpy(&header, data, sizeof header);
    struct image image = {.size = (size + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES};
    image.bytes = memcpy(xcalloc(1, image.size), data, size);
    walk.stack = data;
    walk.stack_size = size;

    struct reader_process process = {.memory = {read_image, 1, &image}};
    process.log = code_log_new(&process.memory, NULL, NULL);
    struct v8_layout layout = layout_of(&v8_versions[header.version % v8_version_count]);
    struct v8_builtins builtins = builtins_of(data);
    struct v8_frames *frames = v8_frames_new(&process, &layout, &builtins, (struct range){0});
    take_samples(frames, &header, &walk);
    image.bytes[header.changed % image.size]++;
    v8_frames_tick(frames);
    take_samples(frames, &header, &walk);

    v8_frames_close(frames);
    code_log_free(process.log);
    free(image.bytes);
    return 0;
}
