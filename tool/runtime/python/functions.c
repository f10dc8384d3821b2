#include "runtime/python/functions.h"

#include <stdlib.h>

#include "base/number_map.h"

static const struct {
    const char *tier, *no_line_reason;
} certainties[] = {
    [PYTHON_EXACT] = {"Python", "CPython has none for their instruction"},
    [PYTHON_NO_LINE] = {"Python", "generated code does not keep CPython's line up to date"},
    [PYTHON_IN_JIT] = {"Python JIT", "CPython's JIT does not keep the line up to date; for lines, "
                                     "run with PYTHON_JIT=0"},
    [PYTHON_APPROXIMATE] = {"Python, approximate",
                            "their thread was not stopped, so even their Python functions are "
                            "approximate; see --by tier"},
};

/* From the hash of a symbol to the line where the first function with it is defined. It serves all
 * processes, since a report merges their functions. */
static struct number_map first_definitions;

enum {
    MOST_DEFINITIONS = 1 << 15 /* past this, namesakes in one file count as one function */
};

/* A function is known by its name and file, as in CPython's map. Where those are not enough, the
 * line of its definition is added. */
static bool needs_line(int minor, const struct logged_function *function, uint32_t first_line)
{
    const char *dot = strrchr(function->name, '.');
    if (strcmp(function->name, "<module>") == 0)
        return false;
    /* Lambdas and comprehensions have no name, and before 3.11 a method lacks its class. */
    if (minor < 11 || (dot ? dot[1] : function->name[0]) == '<')
        return true;
    uint64_t key = hash_bytes(0, function->symbol, strlen(function->symbol));
    uint64_t first = number_map_get(&first_definitions, key);
    if (!first && first_definitions.items.count < MOST_DEFINITIONS)
        number_map_set(&first_definitions, key, first_line);
    return first && first != first_line;
}

uint64_t python_position(struct code_log *log, int minor, const struct python_stack *stack,
                         uint32_t index, enum python_certainty certainty)
{
    const struct python_frame *frame = &stack->frames[index];
    if (!frame->texts)
        return python_unknown_position(log);
    const char *name = (const char *)stack + frame->texts, *file = name + strlen(name) + 1;
    char *symbol = xmalloc(sizeof "py:::" + strlen(name) + strlen(file));
    stpcpy(stpcpy(stpcpy(stpcpy(symbol, "py::"), name), ":"), file);
    struct logged_function function = {.symbol = symbol,
                                       .name = name,
                                       .tier = certainties[certainty].tier,
                                       .file = file,
                                       .kind = JITSCOPE_KIND_FUNCTION};
    if (needs_line(minor, &function, frame->first_line))
        function.line = frame->first_line;
    uint32_t line = certainty == PYTHON_EXACT ? frame->line : 0;
    uint64_t address = code_log_position(log, &function, line,
                                         line ? NULL : certainties[certainty].no_line_reason);
    free(symbol);
    return address;
}

uint64_t python_unknown_position(struct code_log *log)
{
    static const struct logged_function unknown = {.symbol = "[unknown Python function]",
                                                   .name = "[unknown Python function]",
                                                   .tier = "Python",
                                                   .kind = JITSCOPE_KIND_FUNCTION};
    return code_log_position(log, &unknown, 0,
                             "their Python frames could not be read, which needs the thread to "
                             "be stopped at the sample");
}
