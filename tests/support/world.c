#include "support/world.h"

#include <stdio.h>
#include <string.h>

unsigned char world_code[1 << 20];

static const char *world_getenv(void *context, const char *name)
{
    const struct world *world = context;
    size_t length = strlen(name);
    for (const char *const *entry = world->env; *entry; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return *entry + length + 1;
    return strcmp(name, "TMPDIR") == 0 ? "." : NULL;
}

static void world_log(void *context, int error, const char *message)
{
    struct world *world = context;
    size_t used = strlen(world->log);
    snprintf(world->log + used, sizeof world->log - used, "%s\n", message);
    world->messages++;
    world->last_error = error;
}

int world_open(struct world *world)
{
    struct jitscope_opts opts = {.size = sizeof opts,
                                 .detail = world->detail,
                                 .name = "test",
                                 .getenv = world_getenv,
                                 .getenv_context = world,
                                 .log = world_log,
                                 .log_context = world};
    heap_install(&world->heap, &opts);
    return jitscope_open(&opts, &world->scope);
}

size_t world_close(struct world *world)
{
    jitscope_close(world->scope);
    world->scope = NULL;
    return world->heap.live_bytes;
}

int world_set_up(void **state)
{
    struct world *world = *state;
    *world = (struct world){0};
    return world_open(world);
}

int world_tear_down(void **state)
{
    return world_close(*state) == 0 ? 0 : -1;
}

const char *world_name_at(struct world *world, const void *address)
{
    static _Thread_local struct jitscope_hit hit = {.size = sizeof hit};
    return jitscope_lookup(world->scope, address, &hit) == 0 ? hit.name : "";
}

struct jitscope_code world_function(size_t offset, size_t length, const char *name,
                                    const struct jitscope_notes *notes)
{
    return (struct jitscope_code){.size = sizeof(struct jitscope_code),
                                  .start = (uintptr_t)(world_code + offset),
                                  .length = length,
                                  .name = name,
                                  .notes = notes};
}

const struct jitscope_status *world_status(struct world *world, const char *output)
{
    static struct jitscope_status status;
    status = (struct jitscope_status){.size = sizeof status};
    int error = jitscope_output_status(world->scope, output, &status);
    if (error)
        status.error = error;
    return &status;
}

uint32_t world_random(uint64_t *state, uint32_t bound)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)((*state >> 32) * bound >> 32);
}
