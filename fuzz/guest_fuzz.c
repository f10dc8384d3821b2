/* The reader of guest stacks, on an image of a host's memory.
 *
 * The input is that memory, at IMAGE_START, and begins with a `struct start`. Its checksums are
 * made right, and a scope elsewhere leads to its guest. */
#include <stdlib.h>

#include "runtime/guest/merge.h"

enum {
    IMAGE_START = 0x1000,
    PAGE_BYTES = 4096,
    HOST_START = 0x100000,
    THREAD = 0x7d,
    /* Where the code of the machine frames is. */
    INTERPRETER = 0x40,
    ANONYMOUS = 0x80,
    STUBS = 0xc0
};

struct start {
    uint16_t capacity; /* of a stack, in words */
    uint16_t changed;  /* a byte that differs at the second stop */
    uint8_t whole, interrupted, frames[10];
    uint64_t registers[WALK_REGISTERS];
    struct jscope_live_guest guest;
    struct {
        struct jscope_guest_record head;
        char rest[40];
    } records[3];
};

static struct host {
    uint64_t anchor;
    struct jscope_live_root root;
    struct jscope_live_scope scope;
    struct jscope_live_annex annex;
} host = {HOST_START + offsetof(struct host, root),
          {JSCOPE_LIVE_MAGIC, JSCOPE_LIVE_VERSION, HOST_START + offsetof(struct host, scope)},
          {.magic = JSCOPE_LIVE_MAGIC},
          {.mark = JSCOPE_LIVE_MAGIC, .guest = IMAGE_START + offsetof(struct start, guest)}};

static struct start *image;
static size_t image_size;

static bool read_image(const struct memory *memory, uint64_t address, void *bytes, size_t size)
{
    (void)memory;
    bool is_host = address >= HOST_START;
    uint64_t offset = address - (is_host ? HOST_START : IMAGE_START);
    size_t limit = is_host ? sizeof host : image_size;
    if (offset > limit || size > limit - offset)
        return false;
    memcpy(bytes, (is_host ? (char *)&host : (char *)image) + offset, size);
    return true;
}

static enum walk_owner owner_of(const struct walk *walk, uint64_t address)
{
    (void)walk;
    return address < ANONYMOUS ? WALK_FILE : WALK_ANONYMOUS;
}

static bool function_at(struct reader_process *process, uint64_t address, const char **name)
{
    (void)process;
    *name = address % 2 ? NULL : "b";
    return address < STUBS;
}

static void mend_checksums(void)
{
    struct jscope_live_guest *guest = &image->guest;
    guest->check = jscope_hash(JSCOPE_GUEST_VERSION, &guest->declared, sizeof guest->declared);
    for (size_t i = 0; i < COUNT_OF(image->records); i++)
        if (jscope_guest_record_size(&image->records[i].head) <= sizeof *image->records)
            image->records[i].head.check = jscope_guest_record_check(&image->records[i].head);
}

static void take_sample(struct guest_stack_reader *reader, struct guest_merger *merger)
{
    static struct walk walk = {.owner = owner_of};
    memcpy(walk.registers, image->registers, sizeof walk.registers);
    walk.count = 0;
    walk.whole = image->whole;
    for (size_t i = 0; i < COUNT_OF(image->frames) && image->frames[i]; i++) {
        walk.interrupted = i == 0 && image->interrupted;
        walk.registers[WALK_PC] = image->frames[i] + (uint64_t)!walk.interrupted;
        guest_merger_see(merger, &walk);
        walk_push(&walk, image->frames[i]);
    }
    size_t capacity = 16U + image->capacity;
    uint64_t *words = xreallocarray(NULL, capacity, sizeof *words);
    size_t used = guest_stack_read(reader, &merger->process->memory, THREAD, words, capacity);
    /* As in the recorder, only the words that were used reach the merge. */
    void *sent = used ? memcpy(xmalloc(8 * used), words, 8 * used) : NULL;
    guest_merge(merger, sent, true, &walk);
    free(sent);
    free(words);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < sizeof *image)
        return 0;
    image_size = (size + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
    image = memcpy(xcalloc(1, image_size), data, size);
    struct reader_process process = {.memory = {read_image, 1, NULL}, .own_function = function_at};
    struct guest_merger *merger = xcalloc(1, sizeof *merger);
    merger->process = &process;
    merger->positions.log = code_log_new(&process.memory, NULL, NULL);
    *vec_push(&merger->interpreters.parts) = (struct guest_span){INTERPRETER, INTERPRETER};
    struct guest_stack_reader *reader =
        guest_stack_reader_new(&(live_addresses){&(uint64_t){HOST_START}, 1, 1});

    for (int stop = 0; stop < 2; stop++) {
        mend_checksums();
        take_sample(reader, merger);
        ((uint8_t *)image)[image->changed % image_size]++;
        jscope_word_add(&image->guest.epoch, 1);
    }

    guest_stack_reader_free(reader);
    code_log_free(merger->positions.log);
    guest_merger_free(merger);
    free(merger);
    free(image);
    return 0;
}
