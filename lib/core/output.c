#include "core/output.h"

#include <errno.h>

#include "base/sized.h"
#include "base/utf8.h"
#include "core/compiler_event.h"
#include "core/wants.h"

static struct jscope_output **output_link(struct jitscope *scope, struct jscope_span name)
{
    struct jscope_output **link = &scope->outputs;
    while (*link && !jscope_span_is(name, (*link)->sink->name))
        link = &(*link)->next;
    return link;
}

/* Whether its files are those of the process that forked this one. */
static bool output_is_inherited(const struct jscope_output *output)
{
    return output->sink->per_process && output->scope->generation != jscope_os_generation();
}

static bool output_is_active(const struct jscope_output *output)
{
    return output->running && !output_is_inherited(output);
}

static JSCOPE_RARE void output_stop(struct jscope_output *output, enum jscope_ending ending)
{
    if (output->running)
        output->sink->close(output, ending);
    output->running = false;
    jscope_update_wants(output->scope);
}

/* Switches the output off if `error` is one. Its state stays, since `path` may point into it. */
static int output_check(struct jscope_output *output, int error)
{
    if (error == 0)
        return 0;
    if (!output->reason.text[0])
        jscope_os_error_text(error, output->reason.text, sizeof output->reason.text);
    output->error = error;
    jscope_word_add(&output->scope->live.totals[JSCOPE_LIVE_FAILED], 1);
    jscope_log(&output->scope->log, error, "%s is off: %s", output->sink->name,
               output->reason.text);
    output_stop(output, JSCOPE_ENDING_FAILED);
    return error;
}

static int output_change(void *context, const struct jscope_change *change)
{
    struct jscope_output *output = context;
    if (output->sink->change && output_is_active(output))
        output_check(output, output->sink->change(output, change));
    bool brings_code =
        change->event.type == JITSCOPE_EVENT_ADD || change->event.type == JITSCOPE_EVENT_MOVE;
    if (output->error && output->sink->change && brings_code)
        jscope_output_drop(output);
    return 0;
}

static void output_commit(struct jscope_output *output)
{
    if (output->sink->commit && output_is_active(output))
        output_check(output, output->sink->commit(output));
}

static int output_flush(struct jscope_output *output, bool last)
{
    if (output->sink->flush && output_is_active(output))
        output_check(output, output->sink->flush(output, last));
    return output->error;
}

static JSCOPE_RARE int output_start(struct jscope_output *output)
{
    const struct jscope_sink *sink = output->sink;
    memset(output->state, 0, sink->state_size);
    output->path = NULL;
    output->reason.text[0] = '\0';
    output->dropped = 0;
    output->error = 0;
    const char *lack = jscope_os_lacks(sink->name);
    if (lack)
        return output_check(output, jscope_reason_set(&output->reason, -ENOTSUP, "%s", lack));
    output->running = true;
    if (output_check(output, sink->open(output, jscope_span_of(output->options))) != 0)
        return output->error;
    jscope_update_wants(output->scope);
    if (sink->change)
        jscope_replay(&output->scope->registry, JITSCOPE_REPLAY_LIVE, output_change, output);
    output_commit(output);
    return output->scope->exited ? output_flush(output, true) : output->error;
}

static size_t output_state_size(const struct jscope_sink *sink)
{
    return sink->state_size ? sink->state_size : 1;
}

static JSCOPE_RARE int output_remove(struct jscope_output **link)
{
    struct jscope_output *output = *link;
    const struct jscope_heap *heap = &output->scope->heap;
    int error = output_flush(output, true);
    output_stop(output, output_is_inherited(output) ? JSCOPE_ENDING_FORKED : JSCOPE_ENDING_CLEAN);
    *link = output->next;
    jscope_free(heap, output->state, output_state_size(output->sink));
    jscope_string_free(heap, output->options);
    jscope_free(heap, output, sizeof *output);
    return error;
}

int jscope_output_add(struct jitscope *scope, const struct jscope_sink *sink,
                      struct jscope_span options, bool is_from_environment)
{
    struct jscope_output **link = output_link(scope, jscope_span_of(sink->name));
    bool takes_over =
        *link && (*link)->is_from_environment && !is_from_environment && sink->host_may_depend;
    if (*link && (*link)->running && !takes_over)
        return -EEXIST;
    if (*link && (*link)->running && (*link)->dropped == 0) {
        (*link)->is_from_environment = false;
        return 0;
    }
    if (*link) /* it failed or lacks some code, and starts again */
        output_remove(link);
    struct jscope_output *output = jscope_alloc_zeroed(&scope->heap, sizeof *output);
    if (output) {
        output->sink = sink;
        output->scope = scope;
        output->is_from_environment = is_from_environment;
        output->next = *link;
        *link = output;
        output->state = jscope_alloc(&scope->heap, output_state_size(sink));
        output->options = jscope_string_new(&scope->heap, options.text, options.length);
        if (output->state && output->options)
            return output_start(output);
        output_remove(link);
    }
    return jscope_log(&scope->log, -ENOMEM, "%s is off: out of memory", sink->name);
}

void jscope_outputs_change(struct jitscope *scope, const struct jscope_change *change)
{
    for (struct jscope_output *output = scope->outputs; output; output = output->next)
        output_change(output, change);
}

void jscope_outputs_patch(struct jitscope *scope, const struct jscope_patch *patch)
{
    for (struct jscope_output *output = scope->outputs; output; output = output->next)
        if (output->sink->patch && output_is_active(output))
            output_check(output, output->sink->patch(output, patch));
}

void jscope_outputs_commit(struct jitscope *scope)
{
    for (struct jscope_output *output = scope->outputs; output; output = output->next)
        output_commit(output);
}

JSCOPE_RARE int jscope_outputs_flush(struct jitscope *scope, bool last)
{
    int first_error = 0;
    jscope_events_flush(scope);
    for (struct jscope_output *output = scope->outputs; output; output = output->next) {
        int error = output_flush(output, last);
        first_error = first_error ? first_error : error;
    }
    return first_error;
}

JSCOPE_RARE int jscope_outputs_close(struct jitscope *scope)
{
    int first_error = 0;
    jscope_events_flush(scope);
    while (scope->outputs) {
        int error = output_remove(&scope->outputs);
        first_error = first_error ? first_error : error;
    }
    return first_error;
}

JSCOPE_RARE void jscope_outputs_reopen(struct jitscope *scope)
{
    jscope_lock_defer_cancel(&scope->lock);
    scope->generation = jscope_os_generation();
    for (struct jscope_output *output = scope->outputs; output; output = output->next) {
        if (output->running && output->sink->per_process) {
            output_stop(output, JSCOPE_ENDING_FORKED);
            output_start(output);
        }
    }
}

int jscope_lock_for_output(struct jitscope *scope)
{
    int error = jscope_lock(&scope->lock);
    if (error == 0 && scope->generation != jscope_os_generation())
        jscope_outputs_reopen(scope);
    return error;
}

int jitscope_output_close(struct jitscope *scope, const char *name)
{
    if (!scope)
        return 0;
    int error = name ? jscope_lock(&scope->lock) : -EINVAL;
    if (error)
        return error;
    jscope_events_flush(scope);
    struct jscope_output **link = output_link(scope, jscope_span_of(name));
    return jscope_unlock(&scope->lock, *link ? output_remove(link) : -ENOENT);
}

int jitscope_output_status(struct jitscope *scope, const char *name, struct jitscope_status *status)
{
    if (!scope)
        return -ENOENT;
    int error = name ? jscope_lock_for_output(scope) : -EINVAL;
    if (error)
        return error;
    const struct jscope_output *output = *output_link(scope, jscope_span_of(name));
    if (!output)
        return jscope_unlock(&scope->lock, -ENOENT);
    struct jitscope_status ours = {.error = output->error, .dropped = output->dropped};
    if (output->path)
        jscope_utf8_copy(ours.path, sizeof ours.path, output->path);
    return jscope_unlock(&scope->lock, jscope_struct_write(status, &ours, sizeof ours));
}
