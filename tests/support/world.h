/* A scope whose memory, environment and log all belong to the test. */
#ifndef TESTS_SUPPORT_WORLD_H
#define TESTS_SUPPORT_WORLD_H

#include "support/heap.h"

struct world {
    struct jitscope *scope;
    struct heap heap;
    const char *env[8]; /* "NAME=VALUE"; files go to the current folder unless it says otherwise */
    uint32_t detail;
    char log[8192]; /* every message so far, one a line */
    int messages;
    int last_error;
};

/* Readable bytes for tests to report as code. */
extern unsigned char world_code[1 << 20];

int world_open(struct world *world);

/* Closes the scope, and gives the bytes that it leaked. */
size_t world_close(struct world *world);

/* A cmocka test that starts with the file's `world` open, and must leak nothing from it. */
#define WORLD_TEST(test)                                                                           \
    cmocka_unit_test_prestate_setup_teardown(test, world_set_up, world_tear_down, &world)
int world_set_up(void **state);
int world_tear_down(void **state);

/* The name at an address, or "" if there is none. Valid until this thread's next call. */
const char *world_name_at(struct world *world, const void *address);

/* A jitscope_code for world_code + offset. */
struct jitscope_code world_function(size_t offset, size_t length, const char *name,
                                    const struct jitscope_notes *notes);

/* The output's status. Valid until the next call. */
const struct jitscope_status *world_status(struct world *world, const char *output);

/* Advances a seeded generator. */
uint32_t world_random(uint64_t *state, uint32_t bound);

#endif
