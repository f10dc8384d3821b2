/* The code cache. When it is full it evicts the oldest code, and slides the rest down.
 * Here is where jitscope hears of each function's arrival, moves and removal. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "vm.h"

struct cached_code {
    uint8_t *start, *destination;
    size_t size, spare;
    uint64_t checksum; /* of the bytes as they were compiled */
    int32_t frame_size;
    int function;
    bool running;
};

static size_t align(size_t size)
{
    return (size + 15) & ~(size_t)15;
}

/* Writable and executable at once, for brevity. With two views, see jitscope_code.bytes. */
uint8_t *map_code_memory(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    check(memory == MAP_FAILED ? -errno : 0, "map", "memory for code");
    return memory;
}

/* The mapping is much larger than the limit. Running code stays even if it passes the limit, and
 * spare space does not count, so that profiling does not change what is evicted. */
void cache_start(struct cache *cache, size_t limit)
{
    cache->limit = limit;
    cache->mapped = 16 * limit + (1 << 20);
    cache->top = cache->memory = map_code_memory(cache->mapped);
}

void cache_stop(struct cache *cache)
{
    munmap(cache->memory, cache->mapped);
    free(cache->codes);
}

void copy_code(uint8_t *to, const uint8_t *from, size_t size)
{
    memmove(to, from, size);
    __builtin___clear_cache((char *)to, (char *)to + size);
}

static struct cached_code *find_code(const struct cache *cache, const uint8_t *address)
{
    for (struct cached_code *code = cache->codes; code < cache->codes + cache->count; code++)
        if (address >= code->start && address < code->start + code->size)
            return code;
    return NULL;
}

/* Finds the functions on the stack. If `relocate`, makes them return to their destinations. */
static void walk_stack(struct vm *vm, bool relocate)
{
    if (!vm->stub_frame)
        return;
    uint8_t **return_address = vm->stub_frame + 1;
    for (struct cached_code *code; (code = find_code(&vm->cache, *return_address));) {
        code->running = true;
        if (relocate)
            *return_address += code->destination - code->start;
        return_address += code->frame_size / 8;
    }
}

static bool is_entry(const struct vm *vm, const struct cached_code *code)
{
    return table_get(&vm->table, code->function) == code->start;
}

/* Removes code that a later tier has replaced, and the oldest while more than `goal` is used. */
static void evict(struct vm *vm, size_t goal)
{
    struct cache *cache = &vm->cache;
    size_t kept = 0;
    for (size_t i = 0; i < cache->count; i++) {
        const struct cached_code *code = &cache->codes[i];
        if (code->running || (is_entry(vm, code) && cache->used <= goal)) {
            cache->codes[kept++] = *code;
            continue;
        }
        if (is_entry(vm, code)) {
            table_set(&vm->table, code->function, NULL);
            vm->stats.evicted++;
            struct jitscope_compiler_event event = {.size = sizeof event,
                                                    .kind = JITSCOPE_INVALIDATED,
                                                    .address = (uintptr_t)code->start,
                                                    .reason = "the code cache is full"};
            jitscope_add_event(vm->scope, &event);
        }
        jitscope_remove(vm->scope, code->start, code->size);
        cache->used -= align(code->size);
    }
    cache->count = kept;
}

/* The spare space moves too, or stock perf could no longer unwind the code. */
static void move_code(struct vm *vm, const struct cached_code *code)
{
    size_t room = code->size + code->spare;
    uint8_t *parking = NULL;
    /* Only a debugger changes code. It lifts its breakpoints once it hears that the code has left,
     * and so they are not copied. */
    if (hash_bytes(0, code->start, code->size) != code->checksum) {
        parking = map_code_memory(room);
        jitscope_move(vm->scope, code->start, parking, room);
    }
    copy_code(code->destination, code->start, code->size);
    jitscope_move(vm->scope, parking ? parking : code->start, code->destination, room);
    if (parking)
        munmap(parking, room);
}

static void compact(struct vm *vm)
{
    struct cache *cache = &vm->cache;
    cache->top = cache->memory;
    for (size_t i = 0; i < cache->count; i++) {
        cache->codes[i].destination = cache->top;
        cache->top += align(cache->codes[i].size + cache->codes[i].spare);
    }
    walk_stack(vm, true);

    for (size_t i = 0; i < cache->count; i++) {
        struct cached_code *code = &cache->codes[i];
        code->running = false;
        if (code->destination == code->start)
            continue;
        move_code(vm, code);
        if (is_entry(vm, code))
            table_set(&vm->table, code->function, code->destination);
        code->start = code->destination;
        vm->stats.moved++;
    }
}

static void make_room(struct vm *vm, size_t size)
{
    struct cache *cache = &vm->cache;
    if (cache->used + size <= cache->limit)
        return;
    walk_stack(vm, false);
    evict(vm, SIZE_MAX);
    evict(vm, size < cache->limit ? (cache->limit - size) * 3 / 4 : 0);
    compact(vm);
}

void cache_add(struct vm *vm, const struct compiled *compiled)
{
    struct cache *cache = &vm->cache;
    size_t size = compiled->as.size;
    make_room(vm, align(size));

    /* Stock perf unwinds a function only if no other code lies just after it. */
    struct jitscope_code description = compiled->description;
    description.start = (uintptr_t)cache->top;
    description.spare = jitscope_spare(vm->scope, &description);
    if ((size_t)(cache->top - cache->memory) + align(size + description.spare) > cache->mapped)
        fail("the code cache has no room for '%s'; raise --cache", description.name);
    copy_code(cache->top, compiled->as.bytes, size);
    jitscope_add_code(vm->scope, &description);
    jitscope_profile_bind(vm->states[compiled->function].profile, cache->top);

    cache->codes = grow(cache->codes, cache->count, 1, sizeof *cache->codes);
    cache->codes[cache->count++] = (struct cached_code){
        .start = cache->top,
        .size = size,
        .spare = description.spare,
        .checksum = hash_bytes(0, compiled->as.bytes, size),
        .frame_size = compiled->frame_size,
        .function = compiled->function,
    };
    table_set(&vm->table, compiled->function, cache->top);
    cache->top += align(size + description.spare);
    cache->used += align(size);
}
