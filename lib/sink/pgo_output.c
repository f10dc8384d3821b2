#include "sink/pgo_output.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/whole_file.h"
#include "os/path.h"
#include "pgo/profraw.h"

struct pgo_output_options {
    struct jscope_span path;
    uint64_t version, merge, loaded;
};

static int pgo_output_too_long(struct jscope_output *output)
{
    return jscope_reason_set(&output->reason, -ENAMETOOLONG, "the path is longer than %d bytes",
                             JSCOPE_PATH_MAX - 1);
}

int jscope_pgo_output_name(struct jscope_output *output)
{
    struct jscope_pgo_output *state = output->state;
    char name[JSCOPE_PATH_MAX];
    int error = jscope_path_expand(jscope_span_of(state->pattern), name, &output->reason);
    if (error)
        return error;
    if (snprintf(state->path, JSCOPE_PATH_MAX, "%s%s", state->folder, name) >= JSCOPE_PATH_MAX)
        return pgo_output_too_long(output);
    output->path = state->path;
    return 0;
}

int jscope_pgo_output_place(struct jscope_output *output, struct jscope_span pattern,
                            const char *extension)
{
    struct jscope_pgo_output *state = output->state;
    const struct jitscope *scope = output->scope;
    if (pattern.length >= JSCOPE_PATH_MAX)
        return pgo_output_too_long(output);
    if (pattern.length)
        memcpy(state->pattern, pattern.text, pattern.length);
    else if (state->merge)
        snprintf(state->pattern, JSCOPE_PATH_MAX, "jit.%s", extension);
    else /* the salt keeps apart two scopes of a process, and two processes of one pid */
        snprintf(state->pattern, JSCOPE_PATH_MAX, "jit-%%p-%08" PRIx32 ".%s",
                 (uint32_t)scope->live.salt, extension);

    const char *start = pattern.length ? state->pattern : scope->dir;
    int error = jscope_os_path_prefix(start, state->folder);
    if (error)
        return jscope_reason_file(&output->reason, error, "find the folder of", start);
    size_t used = strlen(state->folder), space = JSCOPE_PATH_MAX - used;
    if (!pattern.length &&
        (size_t)snprintf(state->folder + used, space, "%s/", scope->dir) >= space)
        return pgo_output_too_long(output);
    return jscope_pgo_output_name(output);
}

void jscope_pgo_output_close(struct jscope_output *output, enum jscope_ending ending)
{
    (void)output, (void)ending;
}

static int pgo_output_parse(struct jscope_span options, uint32_t version,
                            struct pgo_output_options *chosen, struct jscope_reason *reason)
{
    static const char *const answers[] = {"no", "yes", NULL};
    *chosen = (struct pgo_output_options){.version = version};
    const struct jscope_option table[] = {
        {"path", .text = &chosen->path},
        {"merge", answers, .number = &chosen->merge},
        {"loaded", answers, .number = &chosen->loaded},
        {"version", .number = &chosen->version, .least = JSCOPE_PROFRAW_OLDEST,
         .most = JSCOPE_PROFRAW_NEWEST},
    };
    size_t count = sizeof table / sizeof *table - (version == JSCOPE_PGO_TEXT);
    int error = jscope_options_parse(options, table, count, reason);
    if (error == 0 && chosen->merge && chosen->loaded)
        return jscope_reason_set(
            reason, -EINVAL, "merge=yes with loaded=yes would count earlier runs twice; give one");
    return error;
}

int jscope_pgo_output_open(struct jscope_output *output, struct jscope_span options,
                           uint32_t version)
{
    struct jscope_pgo_output *state = output->state;
    struct pgo_output_options chosen;
    int error = pgo_output_parse(options, version, &chosen, &output->reason);
    if (error)
        return error;
    state->version = chosen.version;
    state->merge = chosen.merge;
    state->loaded = chosen.loaded;
    return jscope_pgo_output_place(output, chosen.path, output->sink->name);
}

static int pgo_output_fill(void *context, struct jscope_writer *writer)
{
    struct jscope_output *output = context;
    const struct jscope_pgo_output *state = output->state;
    return jscope_pgo_write(output->scope, (uint32_t)state->version, state->loaded, writer,
                            &output->reason);
}

int jscope_pgo_output_flush(struct jscope_output *output, bool last)
{
    (void)last;
    const struct jscope_pgo_output *state = output->state;
    int error = jscope_pgo_output_name(output);
    if (error)
        return error;
    if (state->merge)
        return jscope_pgo_merge(output->scope, (uint32_t)state->version, state->path,
                                &output->reason);
    return jscope_write_atomically(&output->scope->heap, state->path, pgo_output_fill, output,
                                   &output->reason);
}

int jscope_pgo_output_snapshot(struct jitscope *scope, struct jscope_span options, uint32_t version,
                               struct jscope_writer *writer, struct jscope_reason *reason)
{
    struct pgo_output_options chosen;
    int error = pgo_output_parse(options, version, &chosen, reason);
    if (error)
        return error;
    if (chosen.path.length || chosen.merge)
        return jscope_reason_set(reason, -EINVAL,
                                 "a snapshot takes no path or merge; open an output with those");
    return jscope_pgo_write(scope, (uint32_t)chosen.version, chosen.loaded, writer, reason);
}
