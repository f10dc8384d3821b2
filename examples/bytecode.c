/* A bytecode interpreter whose functions and lines show in a profile, though it makes no machine
 * code. Try `jitscope record -- build/examples/bytecode examples/bytecode.stack`.
 *
 * Its language works on a stack of numbers. `: NAME ... ;` defines a function, `N times ... end`
 * repeats, and the other words are numbers, functions and `+ * % dup drop print`. It runs `main`.
 * Only declare_stack and report_function are there for jitscope. */
#include <jitscope.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_OPS = 4096,
    MAX_FUNCTIONS = 256,
    MAX_DEPTH = 256 /* a power of two */
};

enum opcode {
    ADD,
    MULTIPLY,
    REMAINDER,
    DUP,
    DROP,
    PRINT,
    TIMES,
    END,
    RETURN,
    NUMBER,
    CALL
};

static const char *const words[] = {"+", "*", "%", "dup", "drop", "print", "times", "end", ";"};

struct op {
    enum opcode code;
    uint32_t operand;
};

struct function {
    char name[32];
    uint32_t line;
    const struct op *code;
};

struct frame {
    const struct function *function;
    const struct op *volatile pc; /* the next instruction */
};

struct vm {
    struct frame *volatile top;
    struct frame frames[MAX_FUNCTIONS + 1]; /* the first is not used, and nothing is recursive */
};

static struct jitscope *scope;
static const char *path;
static struct op ops[MAX_OPS];
static uint32_t op_lines[MAX_OPS], op_count;
static struct function functions[MAX_FUNCTIONS];
static uint32_t function_count;

__attribute__((noinline)) static void interpret(struct vm *vm, const struct function *start)
{
    uint64_t values[MAX_DEPTH] = {0}, counts[MAX_DEPTH] = {0};
    unsigned depth = 0, loops = 0;
    struct frame *frame = &vm->frames[1];
    *frame = (struct frame){start, start->code};
    vm->top = frame;
    while (frame > vm->frames) {
        struct op op = *frame->pc++;
        uint64_t *last = &values[depth % MAX_DEPTH], *before = &values[(depth - 1) % MAX_DEPTH];
        /* clang-format off */
        switch (op.code) {
        case ADD:       *before += *last; depth--; break;
        case MULTIPLY:  *before *= *last; depth--; break;
        case REMAINDER: *before = *last ? *before % *last : 0; depth--; break;
        case DUP:       values[++depth % MAX_DEPTH] = *last; break;
        case DROP:      depth--; break;
        case PRINT:     printf("%llu\n", (unsigned long long)*last); depth--; break;
        case NUMBER:    values[++depth % MAX_DEPTH] = op.operand; break;
        case TIMES:     counts[++loops % MAX_DEPTH] = *last; depth--; break;
        case RETURN:    vm->top = --frame; break;
        /* clang-format on */
        case END:
            if (counts[loops % MAX_DEPTH]-- > 1)
                frame->pc = &ops[op.operand];
            else
                loops--;
            break;
        case CALL:
            *++frame = (struct frame){&functions[op.operand], functions[op.operand].code};
            vm->top = frame;
            break;
        }
    }
}

static void declare_stack(const struct vm *vm)
{
    struct jitscope_guest guest = {
        .size = sizeof guest,
        .interpreter = (uintptr_t)interpret,
        .top = {.count = 1, .offsets = {offsetof(struct vm, top)}},
        .end = {.offsets = {offsetof(struct vm, frames)}},
        .next = {.offsets = {-(int32_t)sizeof(struct frame)}},
        .function = {.count = 1, .offsets = {offsetof(struct frame, function)}},
        .position = {.count = 1, .offsets = {offsetof(struct frame, pc), -1}},
    };
    jitscope_guest_declare(scope, &guest);
    jitscope_guest_thread(scope, vm);
}

/* Its code ends with the last instruction so far. */
static void report_function(const struct function *function)
{
    static struct jitscope_guest_line lines[MAX_OPS];
    uint32_t first = (uint32_t)(function->code - ops), count = op_count - first;
    for (uint32_t i = 0; i < count; i++)
        lines[i] = (struct jitscope_guest_line){i * (uint32_t)sizeof *ops, op_lines[first + i]};
    struct jitscope_guest_function report = {
        .size = sizeof report,
        .id = (uintptr_t)function,
        .name = function->name,
        .file = path,
        .line = function->line,
        .start = (uintptr_t)function->code,
        .length = count * (uint32_t)sizeof *ops,
        .lines = lines,
        .line_count = count,
    };
    jitscope_guest_add(scope, &report);
}

static _Noreturn void fail(uint32_t line, const char *problem, const char *word)
{
    fprintf(stderr, "%s:%u: %s '%s'\n", path, line, problem, word);
    exit(1);
}

static struct op translate(const char *word, uint32_t line)
{
    for (uint32_t i = 0; i < sizeof words / sizeof *words; i++)
        if (strcmp(word, words[i]) == 0)
            return (struct op){(enum opcode)i, 0};
    for (uint32_t i = 0; i < function_count; i++)
        if (strcmp(word, functions[i].name) == 0)
            return (struct op){CALL, i};
    if (word[strspn(word, "0123456789")])
        fail(line, "unknown word", word);
    return (struct op){NUMBER, (uint32_t)strtoul(word, NULL, 10)};
}

static void compile(const char *word, uint32_t line)
{
    static uint32_t loops[MAX_OPS], loop_count;
    struct function *function = &functions[function_count];
    if (op_count == MAX_OPS || function_count == MAX_FUNCTIONS)
        fail(line, "the program is too long at", word);
    if (!function->code) {
        if (strcmp(word, ":") != 0)
            fail(line, "expected ':' before", word);
        *function = (struct function){.line = line, .code = &ops[op_count]};
        return;
    }
    if (!function->name[0]) {
        snprintf(function->name, sizeof function->name, "%s", word);
        return;
    }
    struct op op = translate(word, line);
    if (op.code == END ? loop_count == 0 : op.code == RETURN && loop_count > 0)
        fail(line, "'times' and 'end' do not match at", word);
    if (op.code == TIMES)
        loops[loop_count++] = op_count + 1;
    if (op.code == END)
        op.operand = loops[--loop_count];
    op_lines[op_count] = line;
    ops[op_count++] = op;
    if (op.code == RETURN)
        report_function(&functions[function_count++]);
}

int main(int argc, char **argv)
{
    static struct vm vm = {.top = vm.frames};
    FILE *file = argc == 2 ? fopen(path = argv[1], "r") : NULL;
    if (!file) {
        fputs("usage: bytecode FILE, which must be readable\n", stderr);
        return 2;
    }
    jitscope_open(NULL, &scope);
    declare_stack(&vm);

    char text[4096];
    uint32_t line = 0;
    while (fgets(text, sizeof text, file)) {
        line++;
        for (char *word = strtok(text, " \t\n"); word && *word != '#'; word = strtok(NULL, " \t\n"))
            compile(word, line);
    }
    fclose(file);
    interpret(&vm, &functions[translate("main", line).operand]);
    return jitscope_close(scope);
}
