/* A crash handler that prints JIT frames, with their lines and inlined calls. It follows frame
 * pointers, and uses only what is safe in a signal handler. */
#include <jitscope.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Both functions begin with the usual prologue. One calls its argument; one reads address 0. */
#ifdef __aarch64__
static const uint32_t calls[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
static const uint32_t faults[] = {0xa9bf7bfd, 0x910003fd, 0xd2800000, 0xf9400000};
#define PC(context) ((context)->uc_mcontext.pc)
#define FP(context) ((context)->uc_mcontext.regs[29])
#else
static const uint8_t calls[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
static const uint8_t faults[] = {0x55, 0x48, 0x89, 0xe5, 0x31, 0xc0, 0x8b, 0x00};
#define PC(context) ((context)->uc_mcontext.gregs[REG_RIP])
#define FP(context) ((context)->uc_mcontext.gregs[REG_RBP])
#endif

enum {
    MAX_INLINED = 8
};

static struct jitscope *scope;

static void put(const char *text)
{
    if (write(STDERR_FILENO, text, strlen(text)) < 0)
        _exit(1);
}

static void put_number(uint32_t number)
{
    if (number >= 10)
        put_number(number / 10);
    put((char[]){(char)('0' + number % 10), '\0'});
}

/* Gives false if the address is not in generated code. */
static int print_frames_at(const char *pc)
{
    struct jitscope_frame frames[MAX_INLINED];
    struct jitscope_hit hit = {.size = sizeof hit, .frames = frames, .frame_capacity = MAX_INLINED};
    if (jitscope_lookup(scope, pc, &hit) < 0)
        return 0;
    for (uint32_t i = 0; i < hit.depth && i < MAX_INLINED; i++) {
        put("  in ");
        put(frames[i].name);
        put(" at ");
        put(frames[i].file);
        put(":");
        put_number(frames[i].line);
        put(i + 1 < hit.depth ? " (inlined)\n" : "\n");
    }
    return 1;
}

static void on_crash(int number, siginfo_t *info, void *context)
{
    (void)info;
    const char *pc = (const char *)PC((ucontext_t *)context);
    char **frame = (char **)FP((ucontext_t *)context);
    put("crashed\n");
    while (print_frames_at(pc)) {
        pc = frame[1] - 1; /* a return address may already belong to the next line */
        frame = (char **)frame[0];
    }
    _exit(128 + number);
}

static void *install(const void *bytes, size_t length, const char *name,
                     const struct jitscope_notes *notes)
{
    char *start = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANON, -1, 0);
    __builtin___clear_cache(memcpy(start, bytes, length), start + length);
    struct jitscope_code code = {
        .size = sizeof code,
        .start = (uintptr_t)start,
        .length = length,
        .name = name,
        .notes = notes,
    };
    jitscope_add_code(scope, &code);
    return start;
}

int main(void)
{
    /* With no output on, a scope keeps lines only if asked to. */
    struct jitscope_opts opts = {.size = sizeof opts, .detail = JITSCOPE_DETAIL_SRC};
    jitscope_open(&opts, &scope);
    struct sigaction action = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &action, NULL);

    struct jitscope_notes *notes = jitscope_notes_new(scope);
    jitscope_notes_line(notes, 0, "shop.toy", 20, 5);
    void (*checkout)(void *) = (void (*)(void *))install(calls, sizeof calls, "checkout", notes);

    jitscope_notes_reset(notes);
    jitscope_notes_inlined(notes, 0, jitscope_notes_call(notes, 0, "price", "shop.toy", 12, 9));
    jitscope_notes_line(notes, 0, "shop.toy", 3, 12);
    void *total = install(faults, sizeof faults, "total", notes);
    jitscope_notes_free(notes);

    checkout(total);
    return jitscope_close(scope);
}
