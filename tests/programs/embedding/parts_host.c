/* Reports one function, and prints the name of each optional part that works. */
#include <jitscope.h>
#include <stdio.h>

static void hear(void *heard, const struct jitscope_event *event)
{
    (void)event;
    *(int *)heard = 1;
}

static void print_if(int works, const char *part)
{
    if (works)
        puts(part);
}

static int is_built(struct jitscope *scope, const char *output)
{
    return jitscope_output_open(scope, output) != -ENOTSUP;
}

int main(void)
{
    static const unsigned char bytes[16];
    struct jitscope *scope;
    struct jitscope_opts opts = {.size = sizeof opts, .detail = JITSCOPE_DETAIL_SRC};
    jitscope_open(&opts, &scope);

    struct jitscope_notes *notes = jitscope_notes_new(scope);
    jitscope_notes_line(notes, 0, "a.src", 7, 0);
    jitscope_notes_prologue(notes, 0);
    struct jitscope_code code = {.size = sizeof code,
                                 .start = 0x1000,
                                 .length = sizeof bytes,
                                 .bytes = bytes,
                                 .name = "f",
                                 .tier = "Baseline",
                                 .file = "a.src",
                                 .notes = notes,
                                 .line = 3};
    struct jitscope_hit hit = {.size = sizeof hit};
    print_if(jitscope_add_code(scope, &code) == 0 &&
                 jitscope_lookup(scope, (void *)0x1001, &hit) == 0,
             "CORE");
    print_if(hit.line == 7, "NOTES");
    print_if(jitscope_spare(scope, &code) > 0, "FRAMES");
    jitscope_notes_free(notes);

    print_if(is_built(scope, "gdb"), "GDB");
    print_if(is_built(scope, "unwind"), "UNWIND");
    print_if(is_built(scope, "vtune"), "VTUNE");

    struct jitscope_profile *profile;
    struct jitscope_profile_opts shape = {.size = sizeof shape, .name = "f", .counter_count = 1};
    print_if(jitscope_profile_get(scope, &shape, &profile) == 0 && profile, "PGO");

    struct jitscope_counter *counter;
    struct jitscope_counter_opts named = {.size = sizeof named, .name = "level"};
    print_if(jitscope_counter_new(scope, &named, &counter) == 0 && counter, "COUNTERS");

    int heard = 0;
    struct jitscope_compiler_event event = {.size = sizeof event, .kind = 99, .name = "f"};
    print_if(jitscope_add_event(scope, &event) == -EINVAL, "EVENTS");

    struct jitscope_code cold = {
        .size = sizeof cold, .start = 0x2000, .length = 1, .part_of = 0x3000};
    cold.flags = JITSCOPE_CODE_UNTRUSTED;
    code.start = cold.part_of;
    code.notes = NULL;
    jitscope_add_code(scope, &code);
    jitscope_add_code(scope, &cold);
    jitscope_remove(scope, (void *)0x3000, 0);
    print_if(jitscope_lookup(scope, (void *)0x2000, &hit) == -ENOENT, "PIECES");

    static const char changed[] = "the bytes of a patch";
    jitscope_add(scope, changed, sizeof changed, "patched");
    jitscope_patch(scope, changed, sizeof changed);

    jitscope_replay(scope, JITSCOPE_REPLAY_LIVE, hear, &heard);
    print_if(heard, "SUBSCRIBERS");

    struct jitscope_guest malformed = {.size = sizeof malformed};
    print_if(jitscope_guest_declare(scope, &malformed) == -EINVAL, "GUEST");

    size_t needed;
    print_if(jitscope_export_memory(scope, "perfmap", NULL, 0, &needed) == -ENOSPC, "SNAPSHOTS");

    struct jitscope_image image = {
        .size = sizeof image, .base = 0x1000, .length = 16, .path = "a.bin", .signature = "1"};
    print_if(jitscope_export_image(scope, &image) == 0, "IMAGES");
    jitscope_close(scope); /* it gives the error of any output that could not open */
    return 0;
}
