#include "core/output_list.h"

#include <errno.h>

#include "core/output.h"

const struct jscope_sink *jscope_sink_find(struct jscope_span name, struct jscope_reason *reason)
{
    char names[160] = "";
    for (const struct jscope_sink *const *sink = jscope_sinks; *sink; sink++) {
        if (jscope_span_is(name, (*sink)->name))
            return *sink;
        jscope_options_list(names, sizeof names, (*sink)->name);
    }
    jscope_reason_set(reason, -EINVAL,
                      "there is no output '%.*s'; separate any of these by commas: %s",
                      jscope_span_width(name), name.text, names);
    return NULL;
}

JSCOPE_RARE int jscope_outputs_open(struct jitscope *scope, const char *list,
                                    bool is_from_environment)
{
    int first_error = 0;
    for (struct jscope_span name, options; jscope_options_next(&list, &name, &options);) {
        struct jscope_reason reason;
        const struct jscope_sink *sink = jscope_sink_find(name, &reason);
        int error = sink ? jscope_output_add(scope, sink, options, is_from_environment)
                         : jscope_log(&scope->log, -EINVAL, "%s: %s",
                                      is_from_environment ? "JITSCOPE" : "outputs", reason.text);
        first_error = first_error ? first_error : error;
    }
    return first_error;
}

int jitscope_output_open(struct jitscope *scope, const char *outputs)
{
    if (!scope)
        return 0;
    int error = outputs ? jscope_lock_for_output(scope) : -EINVAL;
    return error ? error : jscope_unlock(&scope->lock, jscope_outputs_open(scope, outputs, false));
}
