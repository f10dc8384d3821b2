/* Runs the guide's recipes, which the test saves as recipes.inc, on real code. Each function that
 * it generates calls print_stack. Built as a library, it offers `plugin_run`. */
#include <execinfo.h>
#include <jitscope.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "recipes.inc"

typedef void callback_fn(void);
typedef void generated_fn(const void *body, callback_fn *callback);

/* push rbp; mov rbp, rsp; call rsi; pop rbp; ret */
static const unsigned char caller[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3};

static struct engine engine;
static unsigned char *cache;
static void *outermost;

/* Names the generated frames, and says whether the stack goes on to the end. */
static void print_stack(void)
{
    void *stack[32];
    int depth = backtrace(stack, 32);
    for (int i = 0; i < depth; i++) {
        struct jitscope_hit hit = {.size = sizeof hit};
        if (jitscope_lookup(engine.scope, (char *)stack[i] - 1, &hit) == 0)
            printf("%s:%u ", hit.name, hit.line);
    }
    puts(stack[depth - 1] == outermost ? "whole" : "cut");
}

static void enter_gate(void)
{
    static const unsigned char gate[] = {0x55, 0x53, 0x48, 0x83, 0xec, 8, 0xff, 0xe7};
    /* xor ebp, ebp; call rsi; and the gate's exit */
    static const unsigned char body[] = {0x31, 0xed, 0xff, 0xd6, 0x59, 0x5b, 0x5d, 0xc3};
    memcpy(cache, gate, sizeof gate);
    memcpy(cache + 16, body, sizeof body);
    if (report_body(engine.scope, cache + 16, sizeof body, "body") == 0)
        ((generated_fn *)cache)(cache + 16, print_stack);
}

static void call_module(void)
{
    const struct function functions[] = {{"first", 0, sizeof caller},
                                         {"second", 16, sizeof caller}};
    struct jitscope_code scratch[2];
    struct jitscope_notes *notes = jitscope_notes_new(engine.scope);
    for (uint32_t i = 0; i < 2; i++) {
        size_t offset = functions[i].offset;
        memcpy(cache + offset, caller, sizeof caller);
        jitscope_notes_line(notes, offset, "module.src", 10 + i, 0);
        jitscope_notes_prologue(notes, offset);
        jitscope_notes_return(notes, offset + sizeof caller - 1, 1);
    }
    int error = report_module(engine.scope, cache, notes, functions, scratch, 2);
    jitscope_notes_free(notes);
    for (size_t i = 0; i < 2 && error == 0; i++)
        ((generated_fn *)(cache + functions[i].offset))(NULL, print_stack);
    deoptimise(engine.scope, cache + functions[1].offset + 4, "not an integer");
}

static void call_with_own_table(void)
{
    /* clang-format off */
    static _Alignas(8) unsigned char table[] = {
        20, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0x78, 16, 0x0c, 7, 8, 0x90, 1, 0, 0, 0, 0, 0, 0, /* CIE */
        28, 0, 0, 0, 28, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, sizeof caller, 0, 0, 0, 0, 0, 0, 0,
        0x41, 0x0e, 16, 0x86, 2, 0x46, 0x0e, 8, /* the push, and the pop */
        0, 0, 0, 0};
    /* clang-format on */
    memcpy(table + 32, &cache, sizeof cache);
    memcpy(cache, caller, sizeof caller);
    if (report_with_table(engine.scope, cache, sizeof caller, "own", table, sizeof table) == 0)
        ((generated_fn *)cache)(NULL, print_stack);
}

static void warn(const char *message)
{
    printf("engine: %s\n", message);
}

static void print_guest_stack(void)
{
    static const unsigned char bytecode[4];
    static const struct script script = {"script", "x.toy", bytecode, sizeof bytecode, 7};
    struct call outer = {NULL, &script, bytecode}, inner = {&outer, &script, bytecode + 3};
    struct call *top = &inner;
    struct jitscope_frame frames[4];
    declare_calls(engine.scope, print_guest_stack, &top);
    report_script(engine.scope, &script);
    for (int i = 0; i < jitscope_guest_stack(engine.scope, frames, 4); i++)
        printf("%s:%u\n", frames[i].name, frames[i].line);
    jitscope_guest_thread(engine.scope, NULL);
}

__attribute__((visibility("default"))) void plugin_run(const char *recipe)
{
    void *stack[32];
    outermost = stack[backtrace(stack, 32) - 1];
    cache = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    engine.warn = warn;
    engine_start(&engine);
    if (strcmp(recipe, "gate") == 0)
        enter_gate();
    else if (strcmp(recipe, "buffer") == 0)
        call_module();
    else if (strcmp(recipe, "guest") == 0)
        print_guest_stack();
    else
        call_with_own_table();
    engine_stop(&engine);
}

int main(int count, char **words)
{
    plugin_run(words[count - 1]);
    return 0;
}
