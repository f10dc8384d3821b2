#include "runtime/guest/positions.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MOST_KNOWN = 1 << 16
};

static const struct {
    const char *name, *no_line_reason;
} tiers[] = {
    [GUEST_INTERPRETED] = {"Interpreter",
                           "the VM had not stored their position, or gave no line for it"},
    [GUEST_COMPILED] = {"Compiled", "compiled code does not keep its guest frame's position"},
    [GUEST_APPROXIMATE] = {"Guest, approximate",
                           "their thread was not stopped, so even their guest functions are "
                           "approximate; see --by tier"},
};

static uint64_t unknown_position(struct code_log *log)
{
    static const struct logged_function unknown = {.symbol = "[unknown guest function]",
                                                   .name = "[unknown guest function]",
                                                   .tier = "Interpreter"};
    return code_log_position(log, &unknown, 0,
                             "their guest function is unknown: it needs jitscope_guest_add, "
                             "jitscope_guest_thread, and a thread that was stopped at the sample");
}

/* As the library labels compiled code. */
static char *make_symbol(const struct logged_function *function)
{
    const char *tier = function->tier, *name = function->name, *file = function->file;
    if (!*file)
        return xformat("%s: %s", tier, name);
    if (!function->line)
        return xformat("%s: %s (%s)", tier, name, file);
    if (!function->column)
        return xformat("%s: %s (%s:%" PRIu32 ")", tier, name, file, function->line);
    return xformat("%s: %s (%s:%" PRIu32 ":%" PRIu32 ")", tier, name, file, function->line,
                   function->column);
}

uint64_t guest_position(struct guest_positions *positions, const struct jscope_guest_record *record,
                        enum guest_tier tier, uint32_t line)
{
    if (!record)
        return unknown_position(positions->log);
    uint64_t key = hash_word(record->check, (uint64_t)line << 2 | tier);
    uint64_t address = number_map_get(&positions->known, key);
    if (address)
        return address;
    struct logged_function function = {.name = jscope_guest_name(record),
                                       .tier = tiers[tier].name,
                                       .file = jscope_guest_file(record),
                                       .line = record->line,
                                       .column = record->column};
    char *symbol = make_symbol(&function);
    function.symbol = symbol;
    address = code_log_position(positions->log, &function, line,
                                line ? NULL : tiers[tier].no_line_reason);
    free(symbol);
    if (positions->known.items.count == MOST_KNOWN)
        number_map_free(&positions->known);
    number_map_set(&positions->known, key, address);
    return address;
}
