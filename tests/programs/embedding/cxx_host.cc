/* Uses each part of jitscope.hpp, and prints what the library then knows. */
#include <cstdio>
#include <jitscope.hpp>

using namespace jitscope_cxx;

static unsigned char cache[256];
static long live_bytes;

static void print_place(const Scope &scope, const void *pc)
{
    jitscope_frame frames[2];
    auto hit = scope.lookup(pc, frames, 2);
    if (!hit)
        std::puts("none");
    else
        std::printf("%.20s [%s] %s:%u in %.20s\n", hit->name, hit->tier, hit->file, hit->line,
                    frames[0].name);
}

static void describe(const Scope &scope)
{
    const std::string_view words = "outer inner a.src Baseline"; /* no word has a NUL after it */
    Notes notes = scope.notes();
    notes.line(0, "forgotten.src", 99);
    notes.reset();
    notes.line(0, words.substr(12, 5), 3);
    notes.inlined(4, notes.call(0, words.substr(6, 5), words.substr(12, 5), 4));
    notes.line(4, std::string("b.src"), 7, 2);
    notes.ir(0, words.substr(0, 2));
    notes.op(4, 9, words.substr(6, 2));
    notes.range(12, words.substr(0, 3));
    notes.prologue(0);
    notes.frame(8, JITSCOPE_X64_RSP, 32);
    notes.saved(8, JITSCOPE_X64_RBX, -24);
    notes.returns(10, 1);

    Code code{cache + 64, 16, words.substr(0, 5), words.substr(18, 4), words.substr(12, 5), 2};
    code.notes = &notes;
    code.spare = scope.spare(code);
    std::printf("added %d, spare %d\n", scope.add(code), code.spare > 0);
    for (int offset : {0, 4, 12})
        print_place(scope, cache + 64 + offset);

    Code cold{cache + 200, 4};
    cold.part_of = cache + 65;
    cold.notes = &notes;
    cold.notes_address = cache + 196;
    scope.add(cold);
    scope.patch(cache + 200, 2);
    print_place(scope, cache + 200);
    scope.remove(cache + 200);
}

static void follow(const Scope &scope)
{
    auto owned = std::make_unique<int>(0); /* the callback can only be moved */
    Subscription subscription = scope.subscribe(
        [count = std::move(owned)](const jitscope_event &event) {
            const jitscope_record *record = event.record;
            if (event.type == JITSCOPE_EVENT_SOURCE)
                std::printf("source %s: %s\n", event.source->name, event.source->text);
            if (event.type == JITSCOPE_EVENT_COMPILER)
                std::printf("event %u in %s: %s\n", event.compiler->kind, event.compiler->name,
                            event.compiler->reason);
            if (event.type != JITSCOPE_EVENT_ADD)
                return;
            std::printf("%d: name of %zu", ++*count, std::strlen(record->name));
            for (uint32_t i = 0; i < record->ir_count; i++)
                std::printf(", %s", record->strings + record->ir[i].text);
            std::puts("");
        },
        JITSCOPE_REPLAY_LIVE, JITSCOPE_EVENTS);
    Subscription moved = std::move(subscription);
    const std::string name(1000, 'n');
    for (size_t length : {255u, 256u, 999u})
        scope.add(cache + 128, 4, std::string_view(name).substr(0, length));
    scope.add_source("eval", std::string_view("1 + 2", 3));
    scope.add_event({JITSCOPE_DEOPTIMIZED, cache + 64, std::string_view("wrong map", 5)});
    moved = {};
    scope.add(cache + 128, 4, "unheard");
}

static void count(const Scope &scope)
{
    for (int round = 0; round < 2; round++) { /* the name is free again */
        Counter times = scope.counter("times", JITSCOPE_COUNTER_DISTRIBUTION, "seconds");
        Counter level = scope.counter("level");
        times.observe(5);
        level.set(41);
        level.add();
        if (auto reading = times.read())
            std::printf("%ld %s, level %ld\n", static_cast<long>(reading->sum), reading->unit,
                        static_cast<long>(level.read()->value));
    }
}

static void walk_guest(const Scope &scope)
{
    const void *frame[] = {nullptr, cache, cache + 4}; /* the caller, function and position */
    const void *top = frame;
    jitscope_guest guest = {};
    guest.top = guest.next = {1, 0, 0, {0}};
    guest.function = {1, 0, 0, {sizeof top}};
    guest.position = {1, 0, 0, {2 * sizeof top}};
    scope.guest_declare(guest);
    const jitscope_guest_line lines[] = {{0, 2}, {4, 5}};
    scope.guest_add({cache, std::string_view("main()", 4), "a.src", 1, 0, cache, 8, lines, 2});

    jitscope_frame found[2] = {};
    if (GuestThread thread = scope.guest_thread(&top)) {
        int depth = scope.guest_stack(found, 2);
        std::printf("guest %d: %s at %s:%u\n", depth, found->name, found->file, found->line);
    }
    std::printf("after the thread has left: %d\n", scope.guest_stack(found, 2));
    scope.guest_remove(cache);
}

static void use(const Scope &scope)
{
    scope.set_detail(JITSCOPE_DETAIL_IR_OPS);
    std::printf("wants %d\n", scope.wants(JITSCOPE_IR));
    scope.add(cache, 8, std::string_view("plain and more", 5));
    scope.move(cache, cache + 16);
    print_place(scope, cache + 16);
    scope.export_file("perfmap", "snapshot.map");
    scope.remove(cache + 16);
    print_place(scope, cache + 16);
    describe(scope);
    follow(scope);
    count(scope);
    walk_guest(scope);
    int opened = scope.output_open("proftext"), flushed = scope.flush();
    std::printf("outputs %d %d %d\n", opened, flushed, scope.output_close("proftext"));
}

int main()
{
    auto opts = sized<jitscope_opts>();
    opts.dir = ".";
    opts.alloc = [](void *, size_t size) {
        live_bytes += static_cast<long>(size);
        return operator new(size);
    };
    opts.free = [](void *, void *memory, size_t size) {
        live_bytes -= static_cast<long>(size);
        operator delete(memory);
    };
    use(Scope::open(opts));
    std::printf("%ld bytes left\n", live_bytes);

    Scope scope = Scope::open("named");
    int closed = scope.close();
    return closed || scope || scope.add(cache, 8, "ignored");
}
