/* usage: guest_host SHAPE SCENE...
 * A VM whose frames can be declared in each SHAPE: lua, luau, php or bare. It runs `warm` until the
 * file "go" exists, and then each scene, a guest function, for about a third of a second, all below
 * `measure`. Instruction i of a function is on the line after the function's own, plus i. */
#include <jitscope.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define AT(type, field) ((int32_t)offsetof(struct type, field))
#define LOAD(type, field)                                                                          \
    {                                                                                              \
        .count = 1, .offsets = { AT(type, field) }                                                 \
    }
#define FLAG(bit)                                                                                  \
    {                                                                                              \
        .count = 1, .width = 1, .mask = (bit), .offsets = { AT(frame, flags) }                     \
    }
#define KEPT __attribute__((noinline))

enum {
    ENTRY = 1,
    NATIVE = 2,
    COMPILED = 4,
    MOST_OPS = 4,
    MOST_FRAMES = 2048,
    SCENE_SPINS = 1000000000
};

enum opcode {
    RETURN,
    SPIN,
    CALL,
    CALL_BACK, /* through a native function */
    RESUME,    /* in a coroutine */
    DESCEND,   /* calls itself until it is that deep */
    RUN_COMPILED,
    RENAME, /* frees the function `recycled`, and makes another in its place */
    DAMAGE,
    WAIT
};

struct op {
    enum opcode code;
    uint32_t operand;
};

struct function {
    const char *name;
    struct op ops[MOST_OPS];
};

/* clang-format off */
enum { WARM, HOT, MIDDLE, CHAIN, A, B, LEFT, RIGHT, ALTERNATE, CALLBACK, COROUTINE, DEEP, TOO_DEEP,
       JITTED, COMPILED_CALLER, MIXED, RECYCLED, FIRST, SECOND, RECYCLE, DAMAGED, VICTIM, CORRUPT,
       SLEEPER, SLEEP, FUNCTIONS };
static const struct function functions[FUNCTIONS] = {
    {"warm", {{SPIN, 100000}}},
    {"hot", {{SPIN, 1}, {SPIN, 1000000}}},
    {"middle", {{SPIN, 1}, {CALL, HOT}}},
    {"chain", {{CALL, MIDDLE}}},
    {"a", {{SPIN, 3000}}},
    {"b", {{SPIN, 9000}}},
    {"left", {{CALL, A}}},
    {"right", {{CALL, B}}},
    {"alternate", {{CALL, LEFT}, {CALL, RIGHT}}},
    {"callback", {{CALL_BACK, MIDDLE}}},
    {"coroutine", {{RESUME, CALLBACK}}},
    {"deep", {{DESCEND, 500}}},
    {"too_deep", {{DESCEND, 1500}}},
    {"jitted", {{RUN_COMPILED, 1000000}, {CALL, HOT}}},
    {"compiled_caller", {{RUN_COMPILED, 0}, {CALL, JITTED}}},
    {"mixed", {{CALL, COMPILED_CALLER}}},
    {"recycled", {{SPIN, 1000000}}},
    {"first", {{RENAME, 0}, {CALL, RECYCLED}}},
    {"second", {{RENAME, 1}, {CALL, RECYCLED}}},
    {"recycle", {{CALL, FIRST}, {CALL, SECOND}}},
    {"damaged", {{DAMAGE, 100000}}},
    {"victim", {{CALL, DAMAGED}}},
    {"corrupt", {{CALL, VICTIM}}},
    {"sleeper", {{WAIT, 300}}},
    {"sleep", {{CALL, SLEEPER}}},
};
/* clang-format on */

struct closure {
    uint64_t header;
    const struct function *function;
};

struct frame {
    struct frame *caller;
    const struct function *function;
    struct closure **slot;
    const struct op *next_op;
    uint8_t flags;
};

struct stack {
    volatile struct frame *volatile top, *base;
    struct stack *resumer;
    struct frame frames[MOST_FRAMES];
};

static struct jitscope *scope;
static struct closure closures[FUNCTIONS], *slots[FUNCTIONS];
static _Thread_local struct stack *volatile running;
static _Thread_local long spun;
static bool is_lazy;
static void (*compiled_loop)(long count);

static uint32_t line_of(uint32_t number)
{
    return 10 * number + 1;
}

static void report(uint32_t number, const char *name)
{
    struct jitscope_guest_line lines[MOST_OPS];
    for (uint32_t i = 0; i < MOST_OPS; i++)
        lines[i] = (struct jitscope_guest_line){i * sizeof(struct op), line_of(number) + 1 + i};
    struct jitscope_guest_function function = {.size = sizeof function,
                                               .id = (uintptr_t)&functions[number],
                                               .start = (uintptr_t)functions[number].ops,
                                               .length = sizeof functions->ops,
                                               .name = name,
                                               .file = "x.toy",
                                               .line = line_of(number),
                                               .lines = lines,
                                               .line_count = MOST_OPS};
    if (jitscope_guest_add(scope, &function) != 0)
        abort();
}

static void push(uint32_t number, uint8_t flags)
{
    volatile struct frame *frame = running->top + 1;
    *frame = (struct frame){(struct frame *)running->top, &functions[number], &slots[number],
                            functions[number].ops, flags};
    running->top = frame;
}

/* The position is in a register all the while. */
#ifdef __x86_64__
#define SPIN_AT(pc, count) __asm__ volatile("1: dec %0; jnz 1b" : "+r"(count) : "b"(pc) : "memory")
#else
#define SPIN_AT(pc, count)                                                                         \
    while (--(count))                                                                              \
    __asm__ volatile("" : : : "memory")
#endif

static void start_stack(struct stack *stack)
{
    stack->frames[0] = (struct frame){.flags = NATIVE};
    stack->top = stack->base = stack->frames;
    stack->resumer = running;
    running = stack;
}

KEPT static void interpret(void);

KEPT static void call_back(uint32_t number)
{
    push(WARM, NATIVE);
    push(number, ENTRY);
    interpret();
    running->top--;
}

KEPT static void resume(uint32_t number)
{
    static _Thread_local struct stack coroutine;
    push(WARM, NATIVE);
    start_stack(&coroutine);
    push(number, ENTRY);
    interpret();
    running = coroutine.resumer;
    running->top--;
}

/* Breaks the link from the caller outwards, or the caller itself, in one way after another. */
KEPT static void damage(volatile struct frame *caller)
{
    static const struct frame zeros;
    static unsigned way;
    struct frame *links[] = {(struct frame *)8, (struct frame *)caller, (struct frame *)&zeros,
                             (struct frame *)functions, (struct frame *)-1};
    caller->caller = links[way++ % (sizeof links / sizeof *links)];
}

KEPT static void interpret(void)
{
    for (const struct op *pc = running->top->next_op;;) {
        volatile struct frame *frame = running->top;
        struct op op = *pc++;
        long count = op.operand;
        if (op.code != SPIN || !is_lazy)
            frame->next_op = pc;
        switch (op.code) {
        case RETURN:
            running->top--;
            if (frame->flags & ENTRY)
                return;
            break;
        case DAMAGE:
            damage(frame - 1);
            /* fall through */
        case SPIN:
            spun += count;
            SPIN_AT(pc, count);
            continue;
        case CALL:
            push(op.operand, 0);
            break;
        case DESCEND:
            push(frame - running->base < count ? (uint32_t)(frame->function - functions) : HOT, 0);
            break;
        case CALL_BACK:
            call_back(op.operand);
            break;
        case RESUME:
            resume(op.operand);
            break;
        case RUN_COMPILED:
            frame->flags |= COMPILED;
            spun += count;
            if (count) { /* half of the time, it has already made its callee's frame */
                compiled_loop(count / 2);
                push(HOT, 0);
                compiled_loop(count / 2);
                running->top--;
            }
            break;
        case RENAME:
            jitscope_guest_remove(scope, (uintptr_t)&functions[RECYCLED]);
            report(RECYCLED, op.operand ? "of_second" : "of_first");
            break;
        case WAIT:
            push(WARM, NATIVE);
            usleep(op.operand * 1000);
            running->top--;
            break;
        }
        pc = running->top->next_op;
    }
}

static void declare(const char *shape)
{
    struct jitscope_guest guest = {
        .size = sizeof guest,
        .interpreter = (uintptr_t)interpret,
        .stack = {.count = 1},
        .top = LOAD(stack, top),
        .resumer = LOAD(stack, resumer),
        .next = LOAD(frame, caller),
        .function = {.count = 3, .offsets = {AT(frame, slot), 0, AT(closure, function)}},
        .position = {.count = 1, .offsets = {AT(frame, next_op), -1}},
        .native = FLAG(NATIVE),
        .entry = FLAG(ENTRY),
        .compiled = FLAG(COMPILED)};
    is_lazy = strcmp(shape, "lua") == 0;
    guest.flags = is_lazy ? JITSCOPE_GUEST_LAZY : 0;
    if (strcmp(shape, "luau") == 0) {
        guest.next = (struct jitscope_path){.offsets = {-(int32_t)sizeof(struct frame)}};
        guest.end = (struct jitscope_path)LOAD(stack, base);
    }
    if (strcmp(shape, "bare") == 0)
        guest.interpreter = 0;
    if (strcmp(shape, "php") == 0) { /* the root is the variable that points to the top frame */
        guest.stack = guest.resumer = (struct jitscope_path){0};
        guest.top = (struct jitscope_path){.count = 1};
        guest.function = (struct jitscope_path)LOAD(frame, function);
    }
    if (jitscope_guest_declare(scope, &guest) != 0)
        abort();
    for (uint32_t i = 0; i < FUNCTIONS; i++) {
        closures[i].function = &functions[i];
        slots[i] = &closures[i];
        report(i, functions[i].name);
    }
}

static void compile(void)
{
    /* push rbp; mov rbp, rsp; dec rdi; jnz back; pop rbp; ret */
    static const uint8_t loop[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff,
                                   0xcf, 0x75, 0xfb, 0x5d, 0xc3};
    void *page = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANON, -1, 0);
    struct jitscope_code code = {.size = sizeof code,
                                 .start = (uintptr_t)memcpy(page, loop, sizeof loop),
                                 .length = sizeof loop,
                                 .name = "jitted",
                                 .tier = "Baseline",
                                 .file = "x.toy",
                                 .line = line_of(JITTED)};
    jitscope_add_code(scope, &code);
    compiled_loop = (void (*)(long))(uintptr_t)page;
}

/* ---- Scenes ---- */

static const char *shape;

static void start_thread(void)
{
    static _Thread_local struct stack stack;
    start_stack(&stack);
    const volatile void *root = strcmp(shape, "php") ? (volatile void *)&running : &stack.top;
    jitscope_guest_thread(scope, root);
}

static void run(uint32_t number)
{
    push(number, ENTRY);
    interpret();
}

/* It counts, since a scheduler would often stop it at a call for its CPU time. */
KEPT static void measure(uint32_t number)
{
    long count = SCENE_SPINS;
    if (number == FUNCTIONS) { /* no guest code runs */
        SPIN_AT(functions, count);
        return;
    }
    spun = 0;
    do
        run(number);
    while (number != SLEEP && spun < SCENE_SPINS);
}

static void *on_thread(void *number)
{
    start_thread();
    measure((uint32_t)(uintptr_t)number);
    jitscope_guest_thread(scope, NULL);
    return NULL;
}

static atomic_int signals, right_signals;

static void check_own_stack(int number)
{
    (void)number;
    struct jitscope_frame frames[4];
    int count = jitscope_guest_stack(scope, frames, 4);
    signals++;
    right_signals += count == 3 && strcmp(frames[2].name, "alternate") == 0 &&
                     ((!strcmp(frames[0].name, "a") && !strcmp(frames[1].name, "left")) ||
                      (!strcmp(frames[0].name, "b") && !strcmp(frames[1].name, "right"))) &&
                     frames[0].line == line_of(frames[0].name[0] == 'a' ? A : B) + 1;
}

static void play(const char *scene)
{
    pthread_t thread;
    if (strcmp(scene, "threads") == 0) {
        pthread_create(&thread, NULL, on_thread, (void *)CALLBACK);
        measure(CHAIN);
        pthread_join(thread, NULL);
    } else if (strcmp(scene, "fork") == 0 && fork() == 0) {
        measure(CHAIN);
        _exit(0);
    } else if (strcmp(scene, "suspended") == 0) {
        push(HOT, ENTRY);
        measure(FUNCTIONS);
        running->top--;
    } else if (strcmp(scene, "yielded") == 0) { /* its machine frames were dropped at a yield */
        push(SLEEP, ENTRY);
        push(WARM, NATIVE);
        measure(CHAIN);
        running->top -= 2;
    } else if (strcmp(scene, "signals") == 0) {
        sigaction(SIGPROF, &(struct sigaction){.sa_handler = check_own_stack}, NULL);
        setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
        while (signals < 200)
            run(ALTERNATE);
        signal(SIGPROF, SIG_IGN);
        printf("%d %d\n", right_signals, signals);
    }
    wait(NULL);
    for (uint32_t i = 0; i < FUNCTIONS; i++)
        if (strcmp(scene, functions[i].name) == 0)
            measure(i);
}

int main(int argc, char **argv)
{
    if (argc < 2 || jitscope_open(NULL, &scope) != 0)
        return 2;
    declare(shape = argv[1]);
    compile();
    start_thread();
    printf("%d\n", getpid());
    fflush(stdout);
    while (access("go", F_OK) != 0)
        run(WARM);
    for (int i = 2; i < argc; i++)
        play(argv[i]);
    return 0;
}
