/* Each isolate writes a log of rows, with commas between their fields. These are used:
 *
 *   script-source,ID,NAME,TEXT
 *   code-creation,TYPE,KIND,MICROSECONDS,ADDRESS,SIZE,NAME FILE:LINE:COLUMN,SHARED,TIER
 *   code-move,FROM,TO
 *   code-deopt,MICROSECONDS,SIZE,ADDRESS,INLINING,OFFSET,KIND,<PLACE> inlined at <PLACE>,REASON
 *   code-disable-optimization,NAME,REASON
 *
 * A deoptimisation names no function, so the rows on code are needed too. */
#include "runtime/node/events.h"

#include <stdlib.h>

#include "base/interner.h"
#include "base/number_map.h"
#include "runtime/node/name_style.h"

enum {
    MOST_FIELDS = 9,
    MOST_CODES = 1 << 18,
    MOST_SCRIPT_BYTES = 128 << 20
};

/* Its texts are interned. */
struct optimized_code {
    const char *name, *tier, *file;
    uint32_t line, column;
    bool is_thrown_away;
};

/* The text of a script, until an event needs its source map. */
struct logged_script {
    char *text;
    struct script *script;
};

struct v8_log {
    struct code_log *log;
    uint64_t created, time; /* of the file, and of the latest row that had one */
    struct interner strings;
    VEC(struct optimized_code) codes;
    struct number_map code_numbers; /* an address -> its code, plus one */
    VEC(struct logged_script) scripts;
    struct number_map script_numbers; /* an interned name -> its script, plus one */
    size_t script_bytes;
};

/* ---- Fields ---- */

static size_t split_fields(char *line, char *fields[MOST_FIELDS])
{
    size_t count = 0;
    while (line && count < MOST_FIELDS - 1)
        fields[count++] = strsep(&line, ",");
    if (line)
        fields[count++] = line;
    return count;
}

/* The UTF-16 unit of \xNN or \uNNNN, and the length of that; or 0. */
static size_t read_escape(const char *text, uint32_t *unit)
{
    size_t digits = text[0] != '\\' ? 0 : text[1] == 'x' ? 2 : text[1] == 'u' ? 4 : 0;
    char copy[5] = "";
    if (digits == 0 || strnlen(text + 2, digits) < digits)
        return 0;
    memcpy(copy, text + 2, digits);
    *unit = (uint32_t)strtoul(copy, NULL, 16);
    return strspn(copy, "0123456789abcdefABCDEF") == digits ? digits + 2 : 0;
}

static char *put_utf8(char *to, uint32_t point)
{
    static const uint8_t marks[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned more = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    *to++ = (char)(marks[more] | point >> (6 * more));
    while (more-- > 0)
        *to++ = (char)(0x80 | (point >> (6 * more) & 0x3f));
    return to;
}

/* Undoes V8's escapes in place. They stand for characters in a string of V8's own, but for the
 * bytes of UTF-8 in a text that it has formatted. */
static char *unescape(char *text, bool is_formatted)
{
    char *to = text;
    for (const char *at = text; *at;) {
        uint32_t point = 0, low = 0;
        size_t length = read_escape(at, &point);
        if (length == 0) {
            bool is_pair = at[0] == '\\' && (at[1] == 'n' || at[1] == '\\');
            *to++ = (char)(is_pair && at[1] == 'n' ? '\n' : at[0]);
            at += 1 + is_pair;
            continue;
        }
        if (point >> 10 == 0x36 && read_escape(at + length, &low) && low >> 10 == 0x37) {
            point = 0x10000 + ((point & 0x3ff) << 10 | (low & 0x3ff));
            length *= 2;
        }
        if (is_formatted && point < 0x100)
            *to++ = (char)point;
        else
            to = put_utf8(to, point);
        at += length;
    }
    *to = '\0';
    return text;
}

static const char *keep(struct v8_log *log, struct name_span span)
{
    return intern_n(&log->strings, span.text, span.length);
}

static void set_time(struct v8_log *log, const char *microseconds)
{
    log->time = log->created + strtoull(microseconds, NULL, 10) * 1000;
}

/* ---- Scripts ---- */

static void take_script(struct v8_log *log, char **fields)
{
    size_t size = strlen(fields[3]) + 1;
    if (strncmp(fields[2], "node:", strlen("node:")) == 0 ||
        size > MOST_SCRIPT_BYTES - log->script_bytes || log->scripts.count == MOST_CODES)
        return;
    log->script_bytes += size;
    *vec_push(&log->scripts) = (struct logged_script){xstrdup(fields[3]), NULL};
    number_map_set(&log->script_numbers,
                   (uintptr_t)intern(&log->strings, unescape(fields[2], false)),
                   log->scripts.count);
}

static struct script *script_named(struct v8_log *log, const char *name)
{
    uint64_t number = number_map_get(&log->script_numbers, (uintptr_t)name);
    struct logged_script *script = number ? &log->scripts.items[number - 1] : NULL;
    if (script && script->text) {
        log->script_bytes -= strlen(script->text) + 1;
        unescape(script->text, false);
        script->script = code_log_script(log->log, name, script->text, strlen(script->text));
        free(script->text);
        script->text = NULL;
    }
    return script ? script->script : NULL;
}

/* ---- Code ---- */

/* An event at the start of the code's function. */
static struct logged_event event_of(struct v8_log *log, const struct optimized_code *code,
                                    enum jitscope_compiler_event_kind kind)
{
    struct script *script = script_named(log, code->file);
    return (struct logged_event){.kind = kind,
                                 .time = log->time,
                                 .function = {.name = code->name,
                                              .tier = code->tier,
                                              .file = code->file,
                                              .line = code->line,
                                              .column = code->column,
                                              .script = script},
                                 .place = {code->file, code->line, code->column},
                                 .script = script};
}

static void take_creation(struct v8_log *log, char **fields)
{
    uint64_t address = strtoull(fields[4], NULL, 16);
    set_time(log, fields[3]);
    if (!strpbrk(fields[8], "*+")) /* the marks of Turbofan and Maglev */
        return;
    char *symbol = xformat("%s%s", fields[8], unescape(fields[6], false));
    struct name_parts parts;
    node_split_function(symbol, &parts);
    if (log->codes.count == MOST_CODES) { /* older code's events will have no name */
        log->codes.count = 0;
        number_map_free(&log->code_numbers);
    }
    struct optimized_code *code = vec_push(&log->codes);
    *code = (struct optimized_code){.name = keep(log, parts.function),
                                    .tier = keep(log, parts.tier),
                                    .file = keep(log, parts.file),
                                    .line = parts.line,
                                    .column = parts.column};
    number_map_set(&log->code_numbers, address, log->codes.count);
    struct logged_event event = event_of(log, code, JITSCOPE_COMPILED);
    code_log_event(log->log, &event);
    free(symbol);
}

static void take_move(struct v8_log *log, char **fields)
{
    uint64_t from = strtoull(fields[1], NULL, 16),
             number = number_map_get(&log->code_numbers, from);
    if (number) {
        number_map_set(&log->code_numbers, from, 0);
        number_map_set(&log->code_numbers, strtoull(fields[2], NULL, 16), number);
    }
}

/* Takes the innermost of the places, if it has a line. */
static void set_place(struct v8_log *log, struct logged_event *event, char *places)
{
    char *end = strstr(unescape(places, true), "> inlined at <");
    struct name_span place = end ? span_between(places, end + 1) : span_of(places);
    struct name_parts parts = {0};
    if (span_take_prefix(&place, "<") && span_take_suffix(&place, ">"))
        name_set_position(&parts, place);
    const char *file = parts.column ? keep(log, parts.file) : NULL;
    event->place = (struct source_place){file, file ? parts.line : 0, parts.column};
    event->script = file ? script_named(log, file) : NULL;
}

static void take_deopt(struct v8_log *log, char **fields)
{
    uint64_t number = number_map_get(&log->code_numbers, strtoull(fields[3], NULL, 16));
    struct optimized_code unknown = {0}, *code = number ? &log->codes.items[number - 1] : &unknown;
    bool is_eager = strcmp(fields[6], "deopt-eager") == 0 || strcmp(fields[6], "deopt-soft") == 0;
    set_time(log, fields[1]);
    /* Entering and leaving a compiled loop are no setbacks. And once code is invalid, each of its
     * frames gets a row as it returns. */
    if (strstr(fields[8], "OSR") || (code->is_thrown_away && !is_eager))
        return;
    struct logged_event event = event_of(log, code,
                                         !is_eager              ? JITSCOPE_INVALIDATED
                                         : code->is_thrown_away ? JITSCOPE_BAILED_OUT
                                                                : JITSCOPE_DEOPTIMIZED);
    code->is_thrown_away = true;
    set_place(log, &event, fields[7]);
    event.reason = strcmp(fields[8], "(unknown)") == 0 ? fields[6] : unescape(fields[8], true);
    code_log_event(log->log, &event);
}

static void take_refusal(struct v8_log *log, char **fields)
{
    const char *name = unescape(fields[1], true);
    code_log_event(log->log, &(struct logged_event){.kind = JITSCOPE_COMPILE_FAILED,
                                                    .time = log->time,
                                                    .function.name = *name ? name : "(anonymous)",
                                                    .reason = unescape(fields[2], true)});
}

/* ---- The log ---- */

static void take_line(void *log, char *line)
{
    static const struct {
        const char *start;
        size_t fields;
        void (*take)(struct v8_log *log, char **fields);
    } rows[] = {{"code-creation,", 9, take_creation},
                {"code-move,", 3, take_move},
                {"code-deopt,", 9, take_deopt},
                {"code-disable-optimization,", 3, take_refusal},
                {"script-source,", 4, take_script}};
    char *fields[MOST_FIELDS];
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (strncmp(line, rows[i].start, strlen(rows[i].start)) == 0 &&
            split_fields(line, fields) == rows[i].fields)
            rows[i].take(log, fields);
}

static void *open_log(void *code_log, uint64_t created)
{
    struct v8_log *log = xmalloc(sizeof *log);
    *log = (struct v8_log){.log = code_log, .created = created, .time = created};
    return log;
}

static void close_log(void *parser)
{
    struct v8_log *log = parser;
    for (size_t i = 0; i < log->scripts.count; i++)
        free(log->scripts.items[i].text);
    free(log->scripts.items);
    free(log->codes.items);
    number_map_free(&log->script_numbers);
    number_map_free(&log->code_numbers);
    interner_free(&log->strings);
    free(log);
}

const struct event_log_format v8_event_log = {
    .runtime = "node",
    .prefix = "isolate-*-",
    .suffix = "-v8.log",
    .remedy = "have `jitscope record --events` run node, or a command that finds node on PATH",
    .open = open_log,
    .take_line = take_line,
    .close = close_log};

/* NODE_OPTIONS takes none of these. Without the last two, V8 prints each deoptimisation. */
const struct runtime_event_options v8_event_options = {
    .program = "node",
    .options =
        RUNTIME_LIST("--log-deopt", "--log-code", "--log-source-code", "--logfile={logs}/v8.log",
                     "--redirect-code-traces", "--redirect-code-traces-to={unread}"),
    .conflicts = RUNTIME_LIST("--prof", "--logfile", "--trace-deopt", "--trace-opt",
                              "--print-opt-code", "--print-code", "--redirect-code-traces"),
    .may_wrap = true};
