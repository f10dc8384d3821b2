/* -XX:+LogCompilation writes XML with one element a line, which is the same from JDK 8 on:
 *
 *   <nmethod compile_id= compile_kind= level= address= method='CLASS NAME DESCRIPTOR' stamp=/>
 *   <uncommon_trap reason= action= compile_id= stamp=>
 *   <jvms bci= method= bytes=/>       for each inlined method, innermost first
 *   <make_not_entrant compile_id= reason= stamp=/>
 *   <make_not_compilable method= reason= stamp=/>
 *
 * It has no files or lines. Those are read from the methods that the compiled code refers to. */
#include "runtime/jvm/events.h"

#include <stdlib.h>

#include "base/interner.h"
#include "base/number.h"
#include "base/number_map.h"
#include "runtime/jvm/blobs.h"
#include "runtime/jvm/methods.h"
#include "runtime/jvm/spelling.h"

enum {
    MOST_ATTRIBUTES = 40,
    MOST_COMPILED = 1 << 19,
    KEPT_METADATA = 16,
    MOST_METADATA = 4096,
    TOP_LEVEL = 4
};

struct element {
    const char *names[MOST_ATTRIBUTES];
    char *values[MOST_ATTRIBUTES];
    size_t count;
};

/* Its texts are interned. */
struct nmethod {
    struct logged_function function;
    uint64_t entry;
    size_t first_method, method_count; /* in the log's addresses */
    bool is_top_tier, is_thrown_away;
};

struct jvm_log {
    const struct jvm_event_source *source;
    uint64_t created, time; /* of the file, and of the latest element that had one */
    struct interner strings;
    VEC(struct nmethod) compiled;
    VEC(uint64_t) addresses;
    struct number_map numbers; /* a compile_id -> its nmethod, plus one */
    struct logged_event trap;  /* it awaits its innermost frame, if it has a reason */
    struct nmethod trapped;
    bool has_ended; /* what follows is the compilers' own logs */

    /* Caches apart from the samples', since the log is ahead of those. */
    struct jvm_epoch epoch;
    struct jvm_blobs *blobs;
    struct jvm_methods *methods;
};

/* ---- Elements ---- */

static void unescape(char *text)
{
    static const char *const entities[][2] = {
        {"&lt;", "<"}, {"&gt;", ">"}, {"&amp;", "&"}, {"&apos;", "'"}, {"&quot;", "\""}};
    char *to = text;
    for (const char *at = text; *at; to++) {
        size_t i = *at == '&' ? 0 : COUNT_OF(entities);
        while (i < COUNT_OF(entities) && strncmp(at, entities[i][0], strlen(entities[i][0])) != 0)
            i++;
        *to = *(i < COUNT_OF(entities) ? entities[i][1] : at);
        at += i < COUNT_OF(entities) ? strlen(entities[i][0]) : 1;
    }
    *to = '\0';
}

static void split_attributes(char *text, struct element *element)
{
    element->count = 0;
    for (char *value, *end; element->count < MOST_ATTRIBUTES && (value = strstr(text, "='")) &&
                            (end = strchr(value + 2, '\''));
         text = end + 1) {
        *value = *end = '\0';
        element->names[element->count] = text + strspn(text, " ");
        element->values[element->count++] = value + 2;
        unescape(value + 2);
    }
}

/* "" if it is absent. */
static const char *attribute(const struct element *element, const char *name)
{
    for (size_t i = 0; i < element->count; i++)
        if (strcmp(element->names[i], name) == 0)
            return element->values[i];
    return "";
}

static uint64_t number_of(const struct element *element, const char *name)
{
    return strtoull(attribute(element, name), NULL, 0);
}

/* Turns each \uXXXX back into a class file's modified UTF-8, in place. */
static char *decode_name(char *text)
{
    char *to = text;
    for (const char *at = text; *at;) {
        if (strncmp(at, "\\u", 2) != 0 || strspn(at + 2, "0123456789abcdef") < 4) {
            *to++ = *at++;
            continue;
        }
        unsigned long unit = strtoul((const char[]){at[2], at[3], at[4], at[5], '\0'}, NULL, 16);
        if (unit >= 0x800)
            *to++ = (char)(0xe0 | unit >> 12);
        if (unit == 0 || unit >= 0x80)
            *to++ = (char)(unit >= 0x800 ? 0x80 | (unit >> 6 & 0x3f) : 0xc0 | unit >> 6);
        *to++ = (char)(unit == 0 || unit >= 0x80 ? 0x80 | (unit & 0x3f) : unit);
        at += 6;
    }
    *to = '\0';
    return text;
}

/* The element's method as a report spells it, or NULL. */
static const char *method_name(struct jvm_log *log, const struct element *element)
{
    char *copy = decode_name(xstrdup(attribute(element, "method"))), *rest = copy;
    const char *class = strsep(&rest, " "), *name = NULL;
    char *descriptor = rest ? strstr(rest, " (") : NULL;
    if (*class && descriptor && strchr(descriptor, ')')) {
        *descriptor = '\0';
        name = intern_take(&log->strings, jvm_spell_method(class, rest, descriptor + 1));
    }
    free(copy);
    return name;
}

/* ---- Lines ---- */

static bool can_read(struct jvm_log *log)
{
    const struct jvm *jvm = log->source->jvm;
    if (jvm && !log->methods) {
        log->blobs = jvm_blobs_new(jvm, &log->epoch);
        log->methods = jvm_methods_new(jvm, &log->epoch);
    }
    if (jvm) /* the log is no sample that could be older than what is read */
        jvm_epoch_update(&log->epoch, jvm, UINT64_MAX);
    return jvm && log->blobs;
}

/* Appends the addresses of the code's own method, and of up to `most` that it refers to. */
static void list_methods(struct jvm_log *log, const struct nmethod *nmethod, size_t most)
{
    const struct jvm_blob *blob = jvm_blobs_find(log->blobs, nmethod->entry);
    if (!blob || blob->kind != JVM_COMPILED)
        return;
    struct range table = blob->debug.metadata;
    size_t count = number_min((table.end - table.start) / sizeof(uint64_t), most);
    *vec_push(&log->addresses) = blob->method;
    vec_reserve(&log->addresses, count);
    if (memory_read(log->source->jvm->memory, table.start,
                    log->addresses.items + log->addresses.count, count * sizeof(uint64_t)))
        log->addresses.count += count;
}

/* Reads the methods now: they stay in the cache when the JVM ends, as it may just after a trap. */
static void keep_methods(struct jvm_log *log, struct nmethod *nmethod)
{
    nmethod->first_method = log->addresses.count;
    if (can_read(log))
        list_methods(log, nmethod, nmethod->is_top_tier ? KEPT_METADATA : 0);
    nmethod->method_count = log->addresses.count - nmethod->first_method;
    for (size_t i = nmethod->first_method; i < log->addresses.count; i++)
        jvm_methods_find(log->methods, log->addresses.items[i]);
}

/* The code may have been replaced by now, so the name and the size must both agree. */
static const struct jvm_method *match_method(struct jvm_log *log, size_t first, size_t count,
                                             const char *name, uint64_t size)
{
    for (size_t i = first; i < first + count; i++) {
        const struct jvm_method *method = jvm_methods_find(log->methods, log->addresses.items[i]);
        if (method && strcmp(method->name, name) == 0 && method->bytecode_count == size)
            return method;
    }
    return NULL;
}

/* The element's method, among those of some code; or NULL. */
static const struct jvm_method *find_method(struct jvm_log *log, const struct nmethod *nmethod,
                                            const struct element *element)
{
    const char *name = method_name(log, element);
    uint64_t size = number_of(element, "bytes");
    if (!name || !can_read(log))
        return NULL;
    const struct jvm_method *method =
        match_method(log, nmethod->first_method, nmethod->method_count, name, size);
    size_t kept = log->addresses.count;
    if (!method) {
        list_methods(log, nmethod, MOST_METADATA);
        method = match_method(log, kept, log->addresses.count - kept, name, size);
        log->addresses.count = kept;
    }
    return method;
}

/* ---- Events ---- */

static void log_event(struct jvm_log *log, enum jitscope_compiler_event_kind kind,
                      struct logged_function function, const char *reason)
{
    code_log_event(log->source->log,
                   &(struct logged_event){.kind = kind,
                                          .time = log->time,
                                          .function = function,
                                          .place = {function.file, function.line, 0},
                                          .reason = reason});
}

static struct nmethod *nmethod_of(struct jvm_log *log, const struct element *element)
{
    uint64_t number = number_map_get(&log->numbers, number_of(element, "compile_id"));
    return number ? &log->compiled.items[number - 1] : NULL;
}

static void take_nmethod(struct jvm_log *log, const struct element *element)
{
    const char *kind = attribute(element, "compile_kind"), *name = method_name(log, element);
    if (!name || strcmp(kind, "c2n") == 0) /* the wrapper of a native method */
        return;
    if (log->compiled.count == MOST_COMPILED) { /* older code's events will have no name */
        log->compiled.count = log->addresses.count = 0;
        number_map_free(&log->numbers);
    }
    uint64_t level = number_of(element, "level"); /* absent without tiers */
    bool is_top_tier = level == TOP_LEVEL || strcasecmp(attribute(element, "compiler"), "c2") == 0;
    struct nmethod *nmethod = vec_push(&log->compiled);
    *nmethod = (struct nmethod){.function = {.name = name,
                                             .tier = is_top_tier ? "C2"
                                                     : level > 1 ? "C1 profiling"
                                                                 : "C1"},
                                .entry = number_of(element, "entry"),
                                .is_top_tier = is_top_tier};
    number_map_set(&log->numbers, number_of(element, "compile_id"), log->compiled.count);
    keep_methods(log, nmethod);
    const struct jvm_method *method = find_method(log, nmethod, element);
    if (method && method->file) {
        nmethod->function.file = intern(&log->strings, method->file);
        nmethod->function.line = method->first_line;
    }
    char *reason = strcmp(kind, "osr") == 0
                       ? xformat("%s, on-stack replacement", nmethod->function.tier)
                       : NULL;
    log_event(log, JITSCOPE_COMPILED, nmethod->function, reason);
    free(reason);
}

/* Only some actions throw the code away, and several threads may be in it. */
static void take_trap(struct jvm_log *log, const struct element *element)
{
    struct nmethod unknown = {0}, *known = nmethod_of(log, element);
    struct nmethod *nmethod = known ? known : &unknown;
    const char *action = attribute(element, "action");
    bool stays = strcmp(action, "none") == 0 || strcmp(action, "maybe_recompile") == 0;
    log->trap = (struct logged_event){
        .kind = stays || nmethod->is_thrown_away ? JITSCOPE_BAILED_OUT : JITSCOPE_DEOPTIMIZED,
        .time = log->time,
        .function = nmethod->function,
        .reason = intern(&log->strings, attribute(element, "reason"))};
    log->trapped = *nmethod;
    nmethod->is_thrown_away |= !stays;
    /* JDK 8 gives the address of a thread, and later ones its tid. */
    log->trap.tid =
        number_of(element, "thread") <= INT32_MAX ? (uint32_t)number_of(element, "thread") : 0;
}

static void take_frame(struct jvm_log *log, const struct element *element)
{
    if (!log->trap.reason)
        return;
    const struct jvm_method *method = find_method(log, &log->trapped, element);
    if (method && method->file)
        log->trap.place = (struct source_place){
            method->file, jvm_method_line(method, (uint32_t)number_of(element, "bci")), 0};
    code_log_event(log->source->log, &log->trap);
    log->trap.reason = NULL;
}

/* C1's code goes when C2's arrives, which is no setback. */
static void take_not_entrant(struct jvm_log *log, const struct element *element)
{
    struct nmethod *nmethod = nmethod_of(log, element);
    const char *reason = attribute(element, "reason"); /* from JDK 25 on */
    if (!nmethod || !nmethod->is_top_tier || nmethod->is_thrown_away)
        return;
    nmethod->is_thrown_away = true;
    log_event(log, JITSCOPE_INVALIDATED, nmethod->function, *reason ? reason : "made not entrant");
}

static void take_not_compilable(struct jvm_log *log, const struct element *element)
{
    const char *reason = attribute(element, "reason");
    log_event(log, JITSCOPE_COMPILE_FAILED,
              (struct logged_function){.name = method_name(log, element)},
              *reason ? reason : "made not compilable");
}

/* ---- The log ---- */

static void take_line(void *parser, char *line)
{
    static const struct {
        const char *start;
        void (*take)(struct jvm_log *log, const struct element *element);
    } elements[] = {{"<nmethod ", take_nmethod},
                    {"<uncommon_trap ", take_trap},
                    {"<jvms ", take_frame},
                    {"<make_not_entrant ", take_not_entrant},
                    {"<make_not_compilable ", take_not_compilable}};
    struct jvm_log *log = parser;
    log->has_ended |= strcmp(line, "</tty>") == 0;
    for (size_t i = 0; i < COUNT_OF(elements) && !log->has_ended; i++) {
        size_t length = strlen(elements[i].start);
        if (strncmp(line, elements[i].start, length) != 0)
            continue;
        struct element element;
        split_attributes(line + length, &element);
        char *fraction; /* its mark follows the JVM's locale */
        uint64_t seconds = strtoull(attribute(&element, "stamp"), &fraction, 10);
        if (*fraction)
            log->time =
                log->created + (seconds * 1000 + strtoull(fraction + 1, NULL, 10)) * 1000000;
        elements[i].take(log, &element);
        return;
    }
}

static void *open_log(void *source, uint64_t created)
{
    struct jvm_log *log = xmalloc(sizeof *log);
    *log = (struct jvm_log){.source = source, .created = created, .time = created};
    return log;
}

static void close_log(void *parser)
{
    struct jvm_log *log = parser;
    jvm_methods_free(log->methods);
    jvm_blobs_free(log->blobs);
    number_map_free(&log->numbers);
    interner_free(&log->strings);
    free(log->compiled.items);
    free(log->addresses.items);
    free(log);
}

const struct event_log_format jvm_event_log = {
    .runtime = "the JVM",
    .prefix = "jvm-pid",
    .suffix = "-log.xml",
    .remedy = "have `jitscope record --events` run java itself",
    .is_buffered = true,
    .open = open_log,
    .take_line = take_line,
    .close = close_log};

/* A JVM announces the options that it finds in its environment. The last two limit the compilers'
 * own logs, which are large, to a method that does not exist. Scripts find a JDK by where `java`
 * is, so that cannot be wrapped. */
const struct runtime_event_options jvm_event_options = {
    .program = "java",
    .options = RUNTIME_LIST("-XX:+UnlockDiagnosticVMOptions", "-XX:+LogCompilation",
                            "-XX:LogFile={logs}/jvm-%p-log.xml", "-XX:CompileCommand=quiet",
                            "-XX:CompileCommand=log,jitscope::none"),
    .conflicts = RUNTIME_LIST("-XX:LogFile", "-XX:+LogCompilation", "-XX:+LogVMOutput")};
