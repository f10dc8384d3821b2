/* usage: growth_host PATTERN COUNT...
 * Gives the library COUNT units of awkward work, with the outputs that JITSCOPE names, and prints
 * the most memory that it held. */
#include "support/child.h"
#include "support/world.h"

#define MUST(call) CHILD_REQUIRE((call) == 0)

enum {
    MOST = sizeof world_code / 16 - 1
};

static struct world world;
static struct jitscope_notes *notes;

/* Visits every number below `count` once, since 7919 is a prime. */
static size_t scattered(size_t i, size_t count)
{
    return i * 7919 % count;
}

static const char *name_of(size_t i)
{
    static char name[32];
    snprintf(name, sizeof name, "n%06zu", i);
    return name;
}

static void add(size_t offset, size_t length)
{
    struct jitscope_code code = world_function(offset, length, "f", notes);
    code.file = "a.js";
    MUST(jitscope_add_code(world.scope, &code));
}

/* ---- Many functions ---- */

static void descending(size_t count)
{
    for (size_t i = count; i > 0; i--)
        add(i, 1);
    for (size_t i = 1; i <= count; i++)
        MUST(jitscope_remove(world.scope, world_code + i, 0));
}

static void one_huge_move(size_t count)
{
    for (size_t i = 0; i < count; i++)
        add(scattered(i, count) * 2, 1);
    MUST(jitscope_move(world.scope, world_code, world_code + 1, 2 * count));
    MUST(jitscope_remove(world.scope, NULL, SIZE_MAX));
}

static void sparse(size_t count)
{
    struct jitscope_code code = {
        .size = sizeof code, .flags = JITSCOPE_CODE_UNTRUSTED, .length = 8};
    for (size_t i = 0; i < count; i++) {
        code.start = (uint64_t)(scattered(i, count) + 1) << 24;
        MUST(jitscope_add_code(world.scope, &code));
    }
}

static void replaced_at_random(size_t count)
{
    jitscope_notes_prologue(notes, 0);
    jitscope_notes_line(notes, 0, NULL, 1, 1);
    for (size_t i = 0; i < 2 * count; i++)
        add(scattered(i, count) * 16, 16);
}

static void every_tier(size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct jitscope_code code = world_function(i, 1, "f", NULL);
        code.tier = name_of(i % JITSCOPE_MAX_TIERS);
        MUST(jitscope_add_code(world.scope, &code));
    }
}

static void history(size_t count)
{
    MUST(jitscope_set_history(world.scope, count * 20));
    for (size_t i = 0; i < count; i++)
        add(i % 7, 1);
}

static void sources(size_t count)
{
    for (size_t i = 0; i < count; i++) {
        MUST(jitscope_add_source(world.scope, name_of(i), "text", 4));
        jitscope_notes_reset(notes);
        jitscope_notes_line(notes, 0, name_of(i), 1, 1);
        add(i, 1);
    }
    for (size_t i = 0; i < count; i++)
        MUST(jitscope_add_source(world.scope, name_of(i), NULL, 0));
}

static void images(size_t count)
{
    for (size_t i = count; i > 0; i--) {
        struct jitscope_image image = {sizeof image, 0, i * 4096, 4096, name_of(i), "1"};
        MUST(jitscope_add_image(world.scope, &image));
    }
}

/* ---- Many notes ---- */

static void unsorted_notes(size_t count)
{
    for (size_t i = 0; i < count; i++) {
        jitscope_notes_line(notes, scattered(i, count), name_of(i), 1, 1);
        jitscope_notes_ir(notes, count - 1 - i, name_of(i));
        jitscope_notes_frame(notes, scattered(i, count), JITSCOPE_X64_RBX, (int32_t)(i % 2 * 8));
    }
    add(0, count);
}

static void many_calls(size_t count)
{
    for (size_t i = 0; i < count; i++)
        jitscope_notes_inlined(notes, i, jitscope_notes_call(notes, 0, name_of(i), NULL, 1, 1));
    add(0, count);
}

static void deep_calls(size_t count)
{
    uint32_t call = 0;
    for (size_t i = 0; i < count; i++) {
        call = jitscope_notes_call(notes, call, name_of(i), NULL, 1, 1);
        jitscope_notes_inlined(notes, i, call);
    }
    add(0, count);
}

static void ranges(size_t count)
{
    for (size_t i = 0; i < count; i++) {
        jitscope_notes_range(notes, scattered(i, count) * 16, name_of(i));
        jitscope_notes_line(notes, i * 16, NULL, (uint32_t)i + 1, 1);
        jitscope_notes_inlined(notes, i * 16, jitscope_notes_call(notes, 0, "g", NULL, 1, 1));
        jitscope_notes_prologue(notes, i * 16);
    }
    add(0, count * 16);
}

static void ranges_in_one_frame(size_t count)
{
    jitscope_notes_prologue(notes, 0);
    for (size_t i = 0; i < count; i++) {
        jitscope_notes_range(notes, i * 16, name_of(i));
        jitscope_notes_return(notes, i * 16 + 12, 4);
    }
    add(0, count * 16);
}

/* As a compiler gives it: each function of a module comes with the whole module's table. */
static void one_eh_frame(size_t count)
{
    /* A CIE with absolute addresses, and the rules at a function's entry. */
#ifdef __aarch64__
    static const unsigned char cie[24] = {20, [8] = 1, 0, 1, 0x78, 30, 0x0c, 31, 0};
#else
    static const unsigned char cie[24] = {20, [8] = 1, 0, 1, 0x78, 16, 0x0c, 7, 8, 0x90, 1};
#endif
    static struct {
        unsigned char cie[sizeof cie];
        struct fde {
            uint32_t size, cie;
            uint64_t start, length;
        } fdes[MOST];
    } table;
    static struct jitscope_code codes[MOST];
    memcpy(table.cie, cie, sizeof cie);
    for (size_t i = 0; i < count; i++) {
        uint32_t at = (uint32_t)(sizeof cie + i * sizeof(struct fde));
        codes[i] = world_function(scattered(i, count) * 16, 16, "f", NULL);
        codes[i].eh_frame = &table;
        codes[i].eh_frame_size = (uint32_t)(sizeof cie + count * sizeof(struct fde));
        table.fdes[i] = (struct fde){sizeof(struct fde) - 4, at + 4, codes[i].start, 16};
    }
    MUST(jitscope_add_batch(world.scope, codes, count));
}

/* ---- Profiles ---- */

static struct jitscope_profile *get_profile(const char *name, uint64_t hash, uint64_t *counters)
{
    static const struct jitscope_region region = {0, 1, 0, 2, 0};
    struct jitscope_profile_opts opts = {.size = sizeof opts,
                                         .name = name,
                                         .hash = hash,
                                         .counters = counters,
                                         .counter_count = 1,
                                         .call_sites = 1,
                                         .file = name,
                                         .regions = &region,
                                         .region_count = 1};
    struct jitscope_profile *profile = NULL;
    MUST(jitscope_profile_get(world.scope, &opts, &profile));
    return profile;
}

static void save_and_load(void)
{
    static const char *const formats[] = {"profraw", "proftext"};
    for (size_t i = 0; i < 2; i++) {
        MUST(jitscope_export_file(world.scope, formats[i], "saved"));
        MUST(jitscope_profiles_load(world.scope, "saved"));
    }
    MUST(jitscope_export_file(world.scope, "coverage", "saved"));
}

static void profiles(size_t count)
{
    for (size_t i = 0; i < count; i++)
        get_profile(name_of(i), 1, NULL);
    save_and_load();
}

static void profiles_of_one_name(size_t count)
{
    for (size_t i = 0; i < count; i++)
        get_profile("f", i, NULL);
    save_and_load();
}

static void lent_arrays(size_t count)
{
    static uint64_t counters[MOST];
    struct jitscope_profile *profile = NULL;
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        counters[i] = 1;
        profile = get_profile("f", 1, &counters[i]);
    }
    for (size_t i = 0; i < count / 2; i++)
        MUST(jitscope_profile_retire(profile, &counters[scattered(i, count)]));
    MUST(jitscope_profile_read(profile, &sum, 1));
    CHILD_REQUIRE(sum == count);
}

static void entries(size_t count)
{
    struct jitscope_profile *profile = get_profile("f", 1, NULL);
    add(0, count);
    for (size_t i = 0; i < count; i++) {
        add(2 * count + i, 1);
        MUST(jitscope_profile_bind(profile, world_code + 2 * count + i));
        MUST(jitscope_profile_bind(profile, world_code + scattered(i, count)));
    }
    MUST(jitscope_move(world.scope, world_code, world_code + 1, 3 * count));
    profile = get_profile("g", 1, NULL);
    for (size_t i = 0; i < count; i++)
        MUST(jitscope_profile_bind(profile, world_code + 1 + i));
}

/* clang-format off */
#define PATTERN(name) {#name, name}
/* clang-format on */

static const struct pattern {
    const char *name;
    void (*work)(size_t count);
} patterns[] = {
    PATTERN(descending),
    PATTERN(one_huge_move),
    PATTERN(sparse),
    PATTERN(replaced_at_random),
    PATTERN(every_tier),
    PATTERN(history),
    PATTERN(sources),
    PATTERN(images),
    PATTERN(unsorted_notes),
    PATTERN(many_calls),
    PATTERN(deep_calls),
    PATTERN(ranges),
    PATTERN(profiles),
    PATTERN(profiles_of_one_name),
    PATTERN(lent_arrays),
    PATTERN(entries),
    PATTERN(ranges_in_one_frame),
    PATTERN(one_eh_frame),
};

/* The test counts the instructions of each call of this. */
__attribute__((noinline)) void measure(const struct pattern *pattern, size_t count)
{
    const char *outputs = getenv("JITSCOPE");
    CHILD_REQUIRE(count > 0 && count <= MOST);
    world = (struct world){.detail = JITSCOPE_DETAIL_IR};
    MUST(world_open(&world));
    MUST(outputs ? jitscope_output_open(world.scope, outputs) : 0);
    notes = jitscope_notes_new(world.scope);
    pattern->work(count);
    jitscope_notes_free(notes);
    MUST(jitscope_flush(world.scope));
    MUST(world_close(&world));
    printf("%zu\n", (size_t)world.heap.peak_bytes);
}

int main(int argc, char **argv)
{
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++) {
        for (int word = 2; word < argc && strcmp(argv[1], patterns[i].name) == 0; word++)
            measure(&patterns[i], strtoul(argv[word], NULL, 10));
    }
    map_remove(getpid());
    return 0;
}
