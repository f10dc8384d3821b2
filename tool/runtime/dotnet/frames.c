#include "runtime/dotnet/frames.h"

#include <stdlib.h>

#include "base/number.h"
#include "runtime/dotnet/compiled.h"
#include "runtime/dotnet/stubs.h"

enum {
    MOST_STUB_WORDS = 3,
    LONGEST_CALL = 7,
    MOST_STUBS = 1 << 14,
    CACHED_ADDRESSES = 4093
};

/* Precompiled code never changes, so once it has its name an address needs no more searching. */
struct cached_address {
    uint64_t address;
    struct runtime_function function;
};

struct frames {
    struct images *images;
    struct methods *methods;
    const struct memory *memory;
    struct compiled_code *compiled;
    struct range_map stubs; /* that have been logged */
    uint64_t funclet_sp;    /* of the caller, if the last frame was a funclet's */
    struct range funclet_method;
    struct cached_address cache[CACHED_ADDRESSES];
};

struct frames *frames_new(struct images *images, struct methods *methods)
{
    struct frames *frames = xmalloc(sizeof *frames);
    const struct memory *memory = &images->process->memory;
    *frames = (struct frames){.images = images,
                              .methods = methods,
                              .memory = memory,
                              .compiled = compiled_new(memory),
                              .stubs.release = free};
    return frames;
}

void frames_free(struct frames *frames)
{
    compiled_free(frames->compiled);
    range_map_clear(&frames->stubs);
    free(frames);
}

void frames_expire(struct frames *frames)
{
    compiled_expire(frames->compiled);
    if (frames->stubs.count > MOST_STUBS)
        range_map_clear(&frames->stubs);
}

/* ---- Methods ---- */

static enum walk_step step_method(struct frames *frames, struct walk *walk,
                                  const struct runtime_function *function)
{
    uint64_t address = walk_address(walk);
    /* A `finally` that its own method called is the same call of that method. */
    if (walk->interrupted || walk->registers[WALK_SP] != frames->funclet_sp ||
        function->method.start != frames->funclet_method.start)
        walk_push(walk, address);

    uint8_t bytes[EPILOGUE_MAX_SIZE];
    struct bytes code = {bytes, number_min(sizeof bytes, function->method.end - address), false};
    if (!walk->interrupted || !memory_read(frames->memory, address, bytes, code.size))
        code.size = 0;
    if (!unwind_function(walk, function, code))
        return STEP_STUCK;
    frames->funclet_sp = function->start != function->method.start ? walk->registers[WALK_SP] : 0;
    frames->funclet_method = function->method;
    return STEP_CALLER;
}

/* ---- Stubs ---- */

static bool follows_call(const struct frames *frames, const struct walk *walk, uint64_t address)
{
    uint8_t code[LONGEST_CALL];
    if (walk->owner(walk, address) == WALK_NOTHING ||
        !memory_read(frames->memory, address - sizeof code, code, sizeof code))
        return false;
    bool found = code[sizeof code - 5] == 0xe8;
    for (size_t i = 0; i + 1 < sizeof code; i++)
        found |= code[i] == 0xff && (code[i + 1] & 0x38) == 0x10;
    return found;
}

static void log_stub(struct frames *frames, const char *symbol, struct range extent)
{
    struct range *item = xmalloc(sizeof *item);
    *item = extent;
    range_map_add(&frames->stubs, item);
    code_log_add(frames->images->process->log,
                 &(struct logged_code){.start = extent.start,
                                       .length = extent.end - extent.start,
                                       .function = {.symbol = symbol, .kind = JITSCOPE_KIND_STUB}});
}

/* `thunks` is the stub's extent if it is in an image. */
static enum walk_step step_stub(struct frames *frames, struct walk *walk,
                                const struct range *thunks)
{
    uint64_t address = walk_address(walk), sp = walk->registers[WALK_SP], caller = 0;
    size_t words = 0;
    do {
        if (!walk->interrupted || words == MOST_STUB_WORDS ||
            !walk_read(walk, sp + 8 * words++, &caller))
            return STEP_NOT_MINE;
    } while (!follows_call(frames, walk, caller));

    if (!range_map_find(&frames->stubs, address)) {
        struct range extent = thunks ? *thunks : (struct range){0};
        const char *symbol =
            thunks ? STUB_OF_IMAGE : stub_recognise(frames->memory, address, &extent);
        if (!symbol)
            return STEP_NOT_MINE;
        log_stub(frames, symbol, extent);
    }
    walk_push(walk, address);
    walk->registers[WALK_SP] = sp + 8 * words;
    walk->registers[WALK_PC] = caller;
    return STEP_CALLER;
}

/* ---- Steps ---- */

static struct range moved(struct range range, uint64_t base)
{
    return (struct range){base + range.start, base + range.end};
}

static enum walk_step step_precompiled(struct frames *frames, struct walk *walk)
{
    uint64_t address = walk_address(walk), base;
    struct cached_address *cached = &frames->cache[address % CACHED_ADDRESSES];
    if (cached->address == address)
        return step_method(frames, walk, &cached->function);
    const struct assembly *image = images_find(frames->images, address, &base);
    if (!image)
        return STEP_NOT_MINE;
    struct runtime_function function;
    if (precompiled_function(&image->precompiled, address - base, &function)) {
        function.start += base;
        function.method = moved(function.method, base);
        if (methods_meet(frames->methods, address))
            *cached = (struct cached_address){address, function};
        return step_method(frames, walk, &function);
    }
    struct range thunks = moved(image->precompiled.thunks, base);
    return address >= thunks.start && address < thunks.end ? step_stub(frames, walk, &thunks)
                                                           : STEP_NOT_MINE;
}

enum walk_step frames_step(struct frames *frames, struct walk *walk)
{
    uint64_t address = walk_address(walk);
    enum walk_owner owner = walk->owner(walk, address);
    if (owner != WALK_ANONYMOUS)
        return owner == WALK_FILE ? step_precompiled(frames, walk) : STEP_NOT_MINE;
    if (walk->interrupted && range_map_find(&frames->stubs, address))
        return step_stub(frames, walk, NULL);
    struct runtime_function function;
    bool is_method = methods_meet(frames->methods, address); /* even if it was freed since */
    if (compiled_function(frames->compiled, walk, &function))
        return step_method(frames, walk, &function);
    return is_method ? STEP_NOT_MINE : step_stub(frames, walk, NULL);
}
