/* The parsed program: three-address IR over numbered slots, which both tiers compile. */
#ifndef MINIJIT_PROGRAM_H
#define MINIJIT_PROGRAM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MAX_FUNCTIONS = 1024,
    MAX_PARAMETERS = 4,
    MAX_SLOTS = 256,
    MAX_NAME = 63
};

struct position {
    uint32_t line, column;
};

enum opcode {
    OP_ADD, /* to = a + b, and likewise up to OP_GE */
    OP_SUB,
    OP_MUL,
    OP_DIV,
    OP_MOD,
    OP_AND,
    OP_OR,
    OP_XOR,
    OP_SHL,
    OP_SHR,
    OP_EQ,
    OP_NE,
    OP_LT,
    OP_LE,
    OP_GT,
    OP_GE,
    OP_CONST,          /* to = value */
    OP_MOVE,           /* to = a */
    OP_LABEL,          /* defines label `value` */
    OP_JUMP,           /* to label `value` */
    OP_JUMP_UNLESS,    /* to label `value` if a is 0 */
    OP_CALL,           /* to = function `value`, of the arguments in the slots from `to` on */
    OP_CALL_INDIRECT,  /* likewise for the function whose number is in a */
    OP_RETURN,         /* gives a */
    OP_PRINT,          /* prints a */
    OP_COUNT,          /* counts one run of its block */
    OP_RECORD_TARGET,  /* records a at call site `value` */
    OP_RECORD_DIVISOR, /* records a at division site `value` */
    OP_ENTER,          /* these two name the code before and after a function's IR */
    OP_LEAVE,
    OPCODE_COUNT
};

/* Slots hold the parameters, and then variables and temporaries as a stack. */
enum {
    NO_SLOT = -1
};

struct instruction {
    enum opcode op;
    int to, a, b; /* slots */
    int arguments;
    int64_t value;
    struct position at;
    int function;     /* whose source it comes from */
    int block;        /* in that function */
    int origin;       /* its index in the program's code, which inlined copies keep */
    uint32_t inlined; /* the inlined call that it is part of, from jitscope_notes_call */
};

/* A stretch of source whose start has a counter. Blocks nest, and the first is the whole body. */
struct block {
    struct position start, end;
};

struct function {
    char name[MAX_NAME + 1];
    struct position at; /* of its definition, or until that is seen, its first use */
    bool defined;
    int first, length; /* its part of the program's code */
    int parameters, slots, labels, call_sites, division_sites;
    struct block *blocks;
    int block_count;
};

struct program {
    const char *file, *text;
    struct instruction *code;
    int length;
    struct function functions[MAX_FUNCTIONS];
    int function_count, main;
};

/* parser.c: the first two exit with a message if they find a mistake. */
void parse_program(struct program *zeroed, const char *file, const char *text);
void check_call(const struct program *program, const struct instruction *call, int64_t callee);
void free_program(struct program *program);

/* support.c: errors end the program, and so does a lack of memory. */
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void fail_at(const char *file, struct position at, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void check(int error, const char *action, const char *path); /* only for a negative errno */
void *allocate(size_t count, size_t item_size);              /* zeroed */
void *grow(void *array, size_t count, size_t more, size_t item_size);
uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size);

#endif
