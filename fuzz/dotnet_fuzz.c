/* The reader of .NET, on all that it takes from a process.
 *
 * The input is a `struct header` and four parts: an image of the memory at MEMORY_START, whose
 * start also serves as the stack; an event stream; an assembly, mapped at IMAGE_START; its PDB. */
#include <stdlib.h>

#include "runtime/dotnet/frames.h"

enum {
    MEMORY_START = 0x10000,
    IMAGE_START = 0x100000,
    PAGE_BYTES = 4096,
    STACK_BYTES = 256,
    MOST_STEPS = 16
};

struct header {
    uint16_t memory_size, events_size, assembly_size;
    uint16_t changed; /* a byte of the memory that differs in the second round */
    uint32_t pcs[8];
};

static struct {
    uint8_t *memory;
    size_t memory_size; /* whole pages */
    struct bytes assembly, pdb;
} target;

static bool read_memory(const struct memory *memory, uint64_t address, void *bytes, size_t size)
{
    (void)memory;
    uint64_t offset = address - MEMORY_START;
    if (offset > target.memory_size || size > target.memory_size - offset)
        return false;
    memcpy(bytes, target.memory + offset, size);
    return true;
}

static enum walk_owner owner_of(const struct walk *walk, uint64_t address)
{
    (void)walk;
    return address - MEMORY_START < target.memory_size    ? WALK_ANONYMOUS
           : address - IMAGE_START < target.assembly.size ? WALK_FILE
                                                          : WALK_NOTHING;
}

static const char *file_at(struct reader_process *process, uint64_t address, uint64_t *offset)
{
    (void)process;
    *offset = address - IMAGE_START;
    return owner_of(NULL, address) == WALK_FILE ? "/a.dll" : NULL;
}

static struct input *open_file(const struct file_opener *opener, const char *path)
{
    (void)opener;
    struct bytes file = strstr(path, ".pdb") ? target.pdb : target.assembly;
    return file.size ? input_from_memory(path, file.data, file.size) : NULL;
}

static void take_samples(struct frames *frames, const struct header *header)
{
    static struct walk walk = {
        .owner = owner_of, .stack_start = MEMORY_START, .stack_size = STACK_BYTES};
    walk.stack = target.memory;
    for (size_t i = 0; i < COUNT_OF(header->pcs); i++) {
        walk.count = 0;
        walk.registers[WALK_PC] = header->pcs[i];
        walk.registers[WALK_SP] = walk.registers[WALK_FP] = MEMORY_START;
        walk.interrupted = true;
        for (int step = 0; step < MOST_STEPS && frames_step(frames, &walk) == STEP_CALLER; step++)
            walk.interrupted = false;
    }
    frames_expire(frames);
}

static void take_events(struct methods *methods, struct bytes events)
{
    struct event_decoder decoder = {0};
    struct nettrace stream = {.take = event_decode, .context = &decoder};
    struct bytes half = bytes_take(&events, events.size / 2);
    nettrace_feed(&stream, half.data, half.size);
    nettrace_feed(&stream, events.data, events.size);
    methods_apply(methods, &decoder.events, UINT32_MAX);
    event_decoder_free(&decoder);
    nettrace_free(&stream);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct header header;
    if (size < sizeof header)
        return 0;
    memcpy(&header, data, sizeof header);
    struct bytes in = {data + sizeof header, size - sizeof header, false};
    struct bytes memory = bytes_take(&in, header.memory_size);
    struct bytes events = bytes_take(&in, header.events_size);
    target.assembly = bytes_take(&in, header.assembly_size);
    target.pdb = in;
    if (in.failed)
        return 0;
    target.memory_size = (memory.size / PAGE_BYTES + 1) * PAGE_BYTES;
    target.memory = memcpy(xcalloc(1, target.memory_size), memory.data, memory.size);

    struct reader_process process = {.memory = {read_memory, 1, NULL}, .file_at = file_at};
    process.log = code_log_new(&process.memory, NULL, NULL);
    code_log_set_time(process.log, 1000);
    struct images images = {.process = &process,
                            .opener = &(struct file_opener){.open = open_file}};
    struct methods *methods = methods_new(&images);
    struct frames *frames = frames_new(&images, methods);
    take_samples(frames, &header);
    take_events(methods, events);
    target.memory[header.changed % target.memory_size]++;
    take_samples(frames, &header);
    methods_lose_track(methods, 2000);

    frames_free(frames);
    methods_free(methods);
    images_free(&images);
    code_log_free(process.log);
    free(target.memory);
    return 0;
}
