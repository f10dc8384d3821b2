/* No byte is trusted. A function is gathered whole, since its layout is known only at its end. */
#include <errno.h>
#include <inttypes.h>

#include "base/options.h"
#include "pgo/proftext.h"

struct textread_value {
    struct jscope_value_count seen;
    uint32_t kind, site;
};

struct textread_input {
    const char *at, *end;
    struct jscope_span line; /* the next item; empty at the end */
    uint64_t line_number;
    int error; /* the first one sticks */
    struct jscope_count_table *table;
    struct jscope_reason *reason;

    /* Of the function that is being read. */
    struct jscope_shape shape;
    struct jscope_buf counters, values; /* of uint64_t and textread_value */
};

static void textread_fail(struct textread_input *in, int error, const char *what)
{
    if (in->error == 0)
        in->error = jscope_reason_set(in->reason, error, "%s line %" PRIu64 ": %s",
                                      error == -EBADMSG ? "it is damaged at" : "it has at",
                                      in->line_number, what);
}

/* Steps over the current line, and then over comments and empty lines. */
static void textread_advance(struct textread_input *in)
{
    in->line.length = 0;
    while (in->error == 0 && in->line.length == 0 && in->at < in->end) {
        const char *first = in->at, *end = memchr(first, '\n', (size_t)(in->end - first));
        in->line_number++;
        if (!end || memchr(first, '\0', (size_t)(end - first))) {
            textread_fail(in, -EBADMSG, end ? "this is not text" : "the line is cut short");
            return;
        }
        in->at = end + 1;
        if (end > first && end[-1] == '\r')
            end--;
        if (*first != '#')
            in->line = (struct jscope_span){first, (size_t)(end - first)};
    }
}

static bool textread_parse(struct jscope_span span, unsigned base, uint64_t *number)
{
    static const char digits[] = "0123456789abcdef", capitals[] = "0123456789ABCDEF";
    *number = 0;
    for (size_t i = 0; i < span.length; i++) {
        unsigned digit = 0;
        while (digit < base && digits[digit] != span.text[i] && capitals[digit] != span.text[i])
            digit++;
        if (digit == base || *number > (UINT64_MAX - digit) / base)
            return false;
        *number = *number * base + digit;
    }
    return span.length > 0;
}

/* Gives 0 after any error, which ends the caller's loops. */
static uint64_t textread_number(struct textread_input *in, uint64_t least, uint64_t most,
                                const char *complaint)
{
    uint64_t number;
    if (!textread_parse(in->line, 10, &number) || number < least || number > most)
        textread_fail(in, -EBADMSG, complaint);
    textread_advance(in);
    return in->error ? 0 : number;
}

static uint64_t textread_hash(struct textread_input *in)
{
    struct jscope_span line = in->line;
    uint64_t hash;
    if (line.length < 2 || memcmp(line.text, "0x", 2) != 0 ||
        !textread_parse((struct jscope_span){line.text + 2, line.length - 2}, 16, &hash))
        return textread_number(in, 0, UINT64_MAX, "a function's hash is missing");
    textread_advance(in);
    return hash;
}

static struct jscope_name *textread_name(struct textread_input *in, struct jscope_span span)
{
    struct jscope_name *name = jscope_symtab_read_name(&in->table->symtab, span.text, span.length);
    if (!name)
        in->error = -ENOMEM;
    return name;
}

/* "VALUE:COUNT", where a callee's name may hold colons too. */
static void textread_value(struct textread_input *in, struct textread_value *value)
{
    struct jscope_span left = in->line;
    while (left.length > 0 && left.text[--left.length] != ':')
        continue;
    struct jscope_span right = {left.text + left.length + 1, in->line.length - left.length - 1};
    bool is_call = value->kind == JITSCOPE_SITE_CALL;
    if (left.length == 0 || !textread_parse(right, 10, &value->seen.count) ||
        (!is_call && !textread_parse(left, 10, &value->seen.value))) {
        textread_fail(in, -EBADMSG, "a value and its count are missing");
        return;
    }
    if (is_call) {
        bool unknown = left.length == strlen(JSCOPE_UNKNOWN_CALLEE) &&
                       memcmp(left.text, JSCOPE_UNKNOWN_CALLEE, left.length) == 0;
        const struct jscope_name *callee = unknown ? NULL : textread_name(in, left);
        value->seen.value = callee ? callee->ref : 0;
    }
    jscope_buf_put(&in->values, value, sizeof *value);
    textread_advance(in);
}

static void textread_sites(struct textread_input *in)
{
    uint64_t kind = textread_number(in, 0, UINT64_MAX, "a kind of site is missing");
    if (kind >= JSCOPE_SITE_KINDS) {
        textread_fail(in, -ENOTSUP, "sites that hold neither calls nor values");
        return;
    }
    if (in->shape.sites[kind])
        textread_fail(in, -EBADMSG, "a kind of site comes twice");
    uint32_t count = (uint32_t)textread_number(in, 0, JITSCOPE_MAX_SITES,
                                               "the number of sites is missing or too large");
    in->shape.sites[kind] = count;
    for (uint32_t site = 0; site < count && in->error == 0; site++) {
        uint64_t length = textread_number(in, 0, JITSCOPE_MAX_SITE_VALUES,
                                          "the number of values is missing or too large");
        for (; length > 0 && in->error == 0; length--)
            textread_value(in, &(struct textread_value){.kind = (uint32_t)kind, .site = site});
    }
}

static int textread_store(struct textread_input *in)
{
    if (in->counters.error || in->values.error)
        return -ENOMEM;
    struct jscope_counted_function *function;
    int error = jscope_count_table_get(in->table, &in->shape, &function, in->reason);
    const uint64_t *counters = (const void *)in->counters.data;
    for (size_t i = 0; error == 0 && i < in->counters.size / sizeof *counters; i++)
        function->counters[i] = jscope_count_add(function->counters[i], counters[i]);
    const struct textread_value *values = (const void *)in->values.data;
    for (size_t i = 0; error == 0 && i < in->values.size / sizeof *values; i++) {
        uint32_t site = values[i].site + (values[i].kind ? in->shape.sites[0] : 0);
        error = jscope_count_table_add_value(in->table, &function->sites[site], values[i].seen);
    }
    return error;
}

static void textread_function(struct textread_input *in)
{
    jscope_buf_clear(&in->counters);
    jscope_buf_clear(&in->values);
    in->shape = (struct jscope_shape){.name = textread_name(in, in->line)};
    textread_advance(in);
    in->shape.hash = textread_hash(in);
    in->shape.counter_count = (uint32_t)textread_number(
        in, 1, JITSCOPE_MAX_PROFILE_COUNTERS, "the number of counters is missing or out of range");
    for (uint32_t i = 0; i < in->shape.counter_count && in->error == 0; i++)
        jscope_buf_put_u64(&in->counters, textread_number(in, 0, UINT64_MAX, "a count is missing"));

    uint64_t kinds;
    if (textread_parse(in->line, 10, &kinds)) {
        kinds =
            textread_number(in, 1, JSCOPE_SITE_KINDS + 1, "the number of kinds of site is wrong");
        for (; kinds > 0; kinds--)
            textread_sites(in);
    }
    if (in->error == 0)
        in->error = textread_store(in);
}

int jscope_proftext_read(struct jscope_count_table *table, const void *data, size_t size,
                         struct jscope_reason *reason)
{
    if (size == 0)
        return jscope_reason_set(reason, -EBADMSG, "it is empty");
    struct textread_input in = {.at = data, .line.text = data, .table = table, .reason = reason};
    in.end = in.at + size;
    in.counters.heap = in.values.heap = table->symtab.heap;
    for (textread_advance(&in); in.line.length && in.line.text[0] == ':'; textread_advance(&in))
        if (!jscope_span_is(in.line, ":fe"))
            textread_fail(&in, -ENOTSUP, "the flag of another kind of instrumentation");
    while (in.error == 0 && in.line.length)
        textread_function(&in);
    jscope_buf_free(&in.counters);
    jscope_buf_free(&in.values);
    return in.error;
}
