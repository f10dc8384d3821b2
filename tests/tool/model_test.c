/* Random adds, moves, removals, forks and late subscribers against a simple model. Lookup, replay,
 * subscribers, the outside reader and each written file must agree with it. MODEL_SEEDS=N in the
 * environment tries that many seeds. */
#include <inttypes.h>

#include "jitfiles/jitdump.h"
#include "jitfiles/perfmap.h"
#include "live/live.h"
#include "support/check.h"
#include "support/child.h"
#include "support/world.h"

enum {
    SPACE = 6000, /* bytes of code: few, so that ranges often meet, but more than a page */
    STEPS = 1200,
    STEPS_IN_CHILD = 150,
    CHECK_EVERY = 60,
    SUBSCRIBERS = 3,
    SEEDS = 6
};

/* What each byte belongs to. The function with the id N is named "fnN", and 0 is none. */
struct owner {
    uint32_t id, start, length;
};

struct view {
    struct owner bytes[SPACE];
};

static struct world world;

static struct {
    uint64_t seed, random;
    unsigned step;
    uint32_t last_id;
    struct view model;
    struct view subscribers[SUBSCRIBERS];
    bool subscribed[SUBSCRIBERS];
    struct live *reader; /* follows this process, into `followed` */
    struct view followed;
} run;

/* Each seed runs in a child, as do its forks, so none of this can use cmocka's assertions. */
static void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "seed %" PRIu64 ", step %u: %s disagrees with the model\n", run.seed, run.step,
            what);
    unlink(map_path_of(getpid()));
    _exit(1);
}

static uint32_t below(uint32_t bound)
{
    return world_random(&run.random, bound);
}

/* ---- The model ---- */

static void paint(struct view *view, uint32_t start, uint32_t length, struct owner owner)
{
    for (uint32_t i = start; i < start + length; i++)
        view->bytes[i] = owner;
}

static void model_remove(uint32_t start, uint32_t length)
{
    for (uint32_t i = start; i < start + length; i++) {
        struct owner owner = run.model.bytes[i];
        paint(&run.model, owner.start, owner.length, (struct owner){0});
    }
}

static void model_move(uint32_t from, uint32_t to, uint32_t length)
{
    static struct owner moving[SPACE];
    size_t count = 0;
    if (length == 0 && run.model.bytes[from].start == from)
        length = run.model.bytes[from].length;
    if (length == 0 || from == to)
        return;
    for (uint32_t i = from; i < from + length; i++) {
        struct owner owner = run.model.bytes[i];
        if (owner.id && owner.start == i && i + owner.length <= from + length) {
            moving[count++] = owner;
            model_remove(i, 1);
        }
    }
    model_remove(to, length);
    for (size_t i = 0; i < count; i++) {
        moving[i].start = moving[i].start - from + to;
        paint(&run.model, moving[i].start, moving[i].length, moving[i]);
    }
}

/* ---- Changes ---- */

static uint32_t random_length(void)
{
    return 1 + below(below(12) ? 40 : 600);
}

static void add(void)
{
    char name[16];
    uint32_t length = random_length(), start = below(SPACE - length + 1);
    snprintf(name, sizeof name, "fn%" PRIu32, ++run.last_id);
    struct jitscope_notes *notes = below(3) ? NULL : jitscope_notes_new(world.scope);
    jitscope_notes_line(notes, 0, "model.toy", run.last_id, 1);
    struct jitscope_code code = world_function(start, length, name, notes);
    int error = notes ? jitscope_add_code(world.scope, &code)
                      : jitscope_add(world.scope, world_code + start, length, name);
    require(error == 0, "an add");
    jitscope_notes_free(notes);
    model_remove(start, length);
    paint(&run.model, start, length, (struct owner){run.last_id, start, length});
}

static void move(void)
{
    uint32_t length = 4 * random_length(), from = below(SPACE - length + 1);
    bool whole_entry = below(3) == 0 && run.model.bytes[from].id;
    if (whole_entry) {
        length = run.model.bytes[from].length;
        from = run.model.bytes[from].start;
    }
    uint32_t to = below(SPACE - length + 1), near = from + below(2 * length) - length;
    if (below(2) && near <= SPACE - length)
        to = near;
    length = whole_entry ? 0 : length;
    require(jitscope_move(world.scope, world_code + from, world_code + to, length) == 0, "a move");
    model_move(from, to, length);
}

static void remove_some(void)
{
    uint32_t length = below(2) ? random_length() : 0, start = below(SPACE - length);
    require(jitscope_remove(world.scope, world_code + start, length) == 0, "a removal");
    model_remove(start, length ? length : 1);
}

/* ---- Views ---- */

static struct owner owner_of(uint64_t start, uint64_t length, const char *name)
{
    uint64_t offset = start - (uintptr_t)world_code;
    require(offset < SPACE && length <= SPACE - offset && strncmp(name, "fn", 2) == 0, "a record");
    return (struct owner){(uint32_t)strtoul(name + 2, NULL, 10), (uint32_t)offset,
                          (uint32_t)length};
}

static void view_add(struct view *view, uint64_t start, uint64_t length, const char *name)
{
    struct owner owner = owner_of(start, length, name);
    for (uint32_t i = 0; i < owner.length; i++)
        require(view->bytes[owner.start + i].id == 0, "an add over live code");
    paint(view, owner.start, owner.length, owner);
}

static void view_remove(struct view *view, uint64_t start, uint64_t length)
{
    struct owner gone = owner_of(start, length, "fn"), known = view->bytes[gone.start];
    require(known.start == gone.start && known.length == gone.length, "a removal of unknown code");
    paint(view, gone.start, gone.length, (struct owner){0});
}

static void take_event(void *view, const struct jitscope_event *event)
{
    const struct jitscope_record *record = event->record;
    if (event->type == JITSCOPE_EVENT_RESET)
        memset(view, 0, sizeof(struct view));
    if (event->type == JITSCOPE_EVENT_MOVE)
        view_remove(view, event->old->start, event->old->length);
    if (event->type == JITSCOPE_EVENT_REMOVE)
        view_remove(view, record->start, record->length);
    if (event->type == JITSCOPE_EVENT_ADD || event->type == JITSCOPE_EVENT_MOVE)
        view_add(view, record->start, record->length, record->name);
}

static void take_outside_event(void *view, const struct live_event *event)
{
    if (event->type == LIVE_ADD)
        view_add(view, event->start, event->length, jscope_record_label(event->record));
    else if (event->type == LIVE_REMOVE)
        view_remove(view, event->start, event->length);
}

static void toggle_subscriber(void)
{
    uint32_t which = below(SUBSCRIBERS);
    struct jitscope_subscriber subscriber = {.size = sizeof subscriber,
                                             .replay = JITSCOPE_REPLAY_LIVE,
                                             .callback = take_event,
                                             .context = &run.subscribers[which]};
    int error = run.subscribed[which]
                    ? jitscope_unsubscribe(world.scope, take_event, subscriber.context)
                    : jitscope_subscribe(world.scope, &subscriber);
    require(error == 0, "subscribing");
    run.subscribed[which] = !run.subscribed[which];
}

static void attach_reader(void)
{
    live_free(run.reader);
    run.reader = live_attach(getpid());
    require(run.reader != NULL, "attaching");
    memset(&run.followed, 0, sizeof run.followed);
}

/* ---- Checks ---- */

static void compare(const struct view *view, const char *what)
{
    require(memcmp(view, &run.model, sizeof *view) == 0, what);
}

static void check_lookup(void)
{
    static struct view view;
    for (uint32_t i = 0; i < SPACE; i++) {
        struct jitscope_hit hit = {.size = sizeof hit};
        bool found = jitscope_lookup(world.scope, world_code + i, &hit) == 0;
        view.bytes[i] = found ? owner_of(hit.start, hit.length, hit.name) : (struct owner){0};
    }
    compare(&view, "lookup");
}

/* Frees the table. A map knows of no removals, so it may name bytes that the model does not. */
static void check_table(struct code_table *table, bool is_map, const char *what)
{
    static struct view view;
    for (uint32_t i = 0; i < SPACE; i++) {
        const struct code *code =
            code_table_find(table, (uintptr_t)world_code + i, CODE_END_OF_TIME - 1).code;
        bool counts = code && (!is_map || run.model.bytes[i].id);
        view.bytes[i] =
            counts ? owner_of(code->start, code->length, code->name) : (struct owner){0};
    }
    compare(&view, what);
    code_table_free(table);
}

static void check_outside(void)
{
    struct code_table *table = code_table_new();
    live_follow(run.reader, LIVE_THOROUGH, take_outside_event, &run.followed);
    compare(&run.followed, "the outside follower");
    require(live_read_code(run.reader, table) && !live_had_trouble(run.reader), "the reader");
    check_table(table, false, "the outside snapshot");
}

static void check_dump(const char *path, const char *what)
{
    struct code_table *table = code_table_new();
    require(jitdump_read(table, path, NULL, NULL), what);
    check_table(table, false, what);
}

/* With a reader that shares no code with the writer. */
static void check_dump_strictly(const char *path)
{
    static struct view view;
    struct dump dump;
    memset(&view, 0, sizeof view);
    dump_read(&dump, path);
    require(!dump.is_torn && !dump.is_invalid, "the jitdump's form");
    dump_find_live(&dump);
    for (size_t i = 0; i < dump.load_count; i++)
        if (dump.loads[i].is_live)
            view_add(&view, dump.loads[i].start, dump.loads[i].length, dump.loads[i].name);
    compare(&view, "the jitdump, read strictly,");
    dump_free(&dump);
}

static void check_map(const char *path, bool has_history, const char *what)
{
    struct code_table *table = code_table_new();
    require(perfmap_read(table, path, NULL), what);
    check_table(table, has_history, what);
}

static void check_files(void)
{
    require(jitscope_flush(world.scope) == 0, "a flush");
    check_dump(world_status(&world, "jitdump")->path, "the jitdump");
    check_dump_strictly(world_status(&world, "jitdump")->path);
    check_map(map_path_of(getpid()), true, "the perf map");
    require(jitscope_export_file(world.scope, "jitdump", "snapshot") == 0, "an export");
    check_dump("snapshot", "the exported jitdump");
    require(jitscope_export_file(world.scope, "perfmap", "snapshot") == 0, "an export");
    check_map("snapshot", false, "the exported map");
}

static void check_memory(void)
{
    static struct view replayed;
    check_lookup();
    require(jitscope_replay(world.scope, JITSCOPE_REPLAY_LIVE, take_event, &replayed) == 0,
            "replay");
    compare(&replayed, "replay");
    for (size_t i = 0; i < SUBSCRIBERS; i++)
        if (run.subscribed[i])
            compare(&run.subscribers[i], "a subscriber");
    check_outside();
}

/* ---- Runs ---- */

static _Noreturn void live_out(unsigned steps, unsigned forks_left);

static void fork_and_wait(unsigned forks_left)
{
    pid_t child = fork();
    if (child == 0) {
        run.random += 1; /* so that its history is not its parent's */
        live_out(STEPS_IN_CHILD, forks_left);
    }
    require(child_wait(child) == 0, "a child");
}

static _Noreturn void live_out(unsigned steps, unsigned forks_left)
{
    attach_reader();
    for (; steps > 0; steps--, run.step++) {
        uint32_t choice = below(400);
        if (choice == 0 && forks_left > 0)
            fork_and_wait(forks_left - 1);
        else if (choice == 1)
            attach_reader();
        else if (choice < 10)
            toggle_subscriber();
        else if (choice < 260)
            add();
        else if (choice < 340)
            move();
        else
            remove_some();
        if (steps % CHECK_EVERY == 0)
            check_memory();
        if (steps % (5 * CHECK_EVERY) == 0)
            check_files();
    }
    check_memory();
    check_files();
    unlink(map_path_of(getpid()));
    require(world_close(&world) == 0 && world.messages == 0, "the heap or the log");
    _exit(0);
}

TEST(every_view_agrees_with_the_model)
{
    static const char *const outputs[] = {"JITSCOPE=jitdump,perfmap",
                                          "JITSCOPE=jitdump:mode=direct,perfmap:buffer=4096"};
    const char *wanted = getenv("MODEL_SEEDS");
    for (uint64_t seed = 1; seed <= (wanted ? strtoull(wanted, NULL, 10) : SEEDS); seed++) {
        pid_t child = fork();
        if (child == 0) {
            run.seed = run.random = seed;
            world.env[0] = outputs[seed % COUNT_OF(outputs)];
            require(world_open(&world) == 0, "opening");
            live_out(STEPS, 2);
        }
        assert_int_equal(child_wait(child), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_view_agrees_with_the_model)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
