/* pprof's gzipped profile.proto (https://github.com/google/pprof/blob/main/proto/profile.proto).
 *
 * pprof strips arguments and templates from a function whose system name equals its name, so none
 * is given. Labels are all strings, because fleet profilers index no others. Parca wants ids to be
 * 1, 2, 3... in the order of writing, and Pyroscope wants no hyphen in a sample type. */
#include "export/pprof.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/message.h"
#include "base/protobuf.h"
#include "base/text.h"

/* clang-format off */
enum { SAMPLE_TYPE = 1, SAMPLE, MAPPING, LOCATION, FUNCTION, STRING,
       TIME_NANOS = 9, DURATION_NANOS, PERIOD_TYPE, PERIOD };
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT };
enum { MAPPING_ID = 1, MAPPING_LIMIT = 3, MAPPING_FILE = 5,
       MAPPING_HAS_FUNCTIONS = 7, MAPPING_HAS_FILES, MAPPING_HAS_LINES, MAPPING_HAS_INLINES };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4, FUNCTION_START_LINE };
/* clang-format on */

enum {
    ONLY_MAPPING = 1,
    CHUNK_SIZE = 65536
};

struct pprof_function {
    uint32_t name, file, start_line;
};

/* All the samples of one thread with one stack. */
struct pprof_sample {
    uint32_t stack, thread;
    uint64_t count, weight;
};

struct pprof {
    const struct call_tree *tree;
    struct pprof_style style;
    FILE *out;
    z_stream gzip;
    struct protobuf message; /* top-level fields that are not compressed yet */
    struct interner strings;
    VEC(struct pprof_function) functions;
    struct index function_index;
    uint32_t *location_ids; /* by frame; 0 until it is written */
    uint32_t location_count;
    size_t sample_count;
};

/* Call it only between top-level fields. */
static void compress_some(struct pprof *pprof, bool last)
{
    if (!last && pprof->message.bytes.count < CHUNK_SIZE)
        return;
    uint8_t chunk[CHUNK_SIZE];
    pprof->gzip.next_in = pprof->message.bytes.items;
    pprof->gzip.avail_in = (uInt)pprof->message.bytes.count;
    do {
        pprof->gzip.next_out = chunk;
        pprof->gzip.avail_out = sizeof chunk;
        deflate(&pprof->gzip, last ? Z_FINISH : Z_NO_FLUSH);
        fwrite(chunk, 1, sizeof chunk - pprof->gzip.avail_out, pprof->out);
    } while (pprof->gzip.avail_out == 0);
    pprof->message.bytes.count = 0;
}

static uint32_t string_id(struct pprof *pprof, const char *text)
{
    return intern_id(&pprof->strings, text, strlen(text));
}

/* pprof keeps a line's file in its function, so there is one for each file that it has lines in. */
static uint32_t function_id(struct pprof *pprof, const struct profile_frame *frame)
{
    uint32_t own = pprof->tree->frame_of_symbol[frame->symbol];
    const struct profile_function *defined = call_tree_function(pprof->tree, own);
    const char *file = frame->file ? frame->file : defined->file;
    struct pprof_function function = {
        .name = string_id(pprof, pprof->tree->frames.items[own].label),
        .file = string_id(pprof, file ? file : ""),
        .start_line = file == defined->file ? defined->line : 0,
    };
    uint64_t hash = hash_bytes(0, &function, sizeof function);
    struct index_probe probe = index_probe(&pprof->function_index, hash);
    for (uint32_t id = 0; pprof->functions.items && index_next(&probe, &id);)
        if (memcmp(&pprof->functions.items[id], &function, sizeof function) == 0)
            return id + 1;
    index_add(&pprof->function_index, hash, (uint32_t)pprof->functions.count);
    *vec_push(&pprof->functions) = function;
    return (uint32_t)pprof->functions.count;
}

/* A location is a frame together with those that it is inlined into. This gives the next one. */
static uint32_t calling_location(const struct profile *profile, uint32_t stack)
{
    while (profile_stack_frame(profile, stack)->inlined &&
           profile->stacks.items[stack].caller != PROFILE_NONE)
        stack = profile->stacks.items[stack].caller;
    return profile->stacks.items[stack].caller;
}

static void put_location(struct pprof *pprof, uint32_t stack)
{
    const struct profile *profile = pprof->tree->profile;
    struct protobuf *message = &pprof->message;
    uint32_t innermost = profile->stacks.items[stack].frame;
    if (pprof->location_ids[innermost])
        return;
    pprof->location_ids[innermost] = ++pprof->location_count;

    size_t location = protobuf_begin(message, LOCATION);
    protobuf_number(message, LOCATION_ID, pprof->location_count);
    protobuf_number(message, LOCATION_MAPPING, ONLY_MAPPING);
    protobuf_number(message, LOCATION_ADDRESS, profile->frames.items[innermost].address);
    uint32_t end = calling_location(profile, stack);
    for (; stack != end; stack = profile->stacks.items[stack].caller) {
        const struct profile_frame *frame = profile_stack_frame(profile, stack);
        size_t line = protobuf_begin(message, LOCATION_LINE);
        protobuf_number(message, LINE_FUNCTION, function_id(pprof, frame));
        protobuf_number(message, LINE_NUMBER, frame->line);
        protobuf_end(message, line);
    }
    protobuf_end(message, location);
}

static void put_label(struct pprof *pprof, const char *key, const char *text)
{
    if (!*text)
        return;
    size_t label = protobuf_begin(&pprof->message, SAMPLE_LABEL);
    protobuf_number(&pprof->message, LABEL_KEY, string_id(pprof, key));
    protobuf_number(&pprof->message, LABEL_TEXT, string_id(pprof, text));
    protobuf_end(&pprof->message, label);
}

static void put_id_label(struct pprof *pprof, const char *key, uint32_t id)
{
    char text[16];
    snprintf(text, sizeof text, "%u", id);
    put_label(pprof, key, text);
}

static void put_sample(struct pprof *pprof, const struct pprof_sample *sample)
{
    const struct profile *profile = pprof->tree->profile;
    const struct profile_thread *thread = &profile->threads.items[sample->thread];
    const struct profile_process *process = &profile->processes.items[thread->process];
    struct protobuf *message = &pprof->message;
    for (uint32_t at = sample->stack; at != PROFILE_NONE; at = calling_location(profile, at))
        put_location(pprof, at);

    size_t whole = protobuf_begin(message, SAMPLE);
    size_t locations = protobuf_begin(message, SAMPLE_LOCATIONS);
    for (uint32_t at = sample->stack; at != PROFILE_NONE; at = calling_location(profile, at))
        protobuf_varint(message, pprof->location_ids[profile->stacks.items[at].frame]);
    protobuf_end(message, locations);
    size_t values = protobuf_begin(message, SAMPLE_VALUES);
    protobuf_varint(message, sample->count);
    protobuf_varint(message, sample->weight);
    protobuf_end(message, values);
    if (!pprof->style.few_labels)
        put_id_label(pprof, "pid", process->pid);
    put_label(pprof, "process", process->name);
    if (!pprof->style.few_labels) {
        put_id_label(pprof, "tid", thread->tid);
        put_label(pprof, "thread", thread->name);
    }
    put_label(pprof, "tier",
              profile->tiers.items[profile_stack_symbol(profile, sample->stack)->tier]);
    protobuf_end(message, whole);
    pprof->sample_count++;
    compress_some(pprof, false);
}

static void put_samples(struct pprof *pprof)
{
    const struct profile *profile = pprof->tree->profile;
    struct pprof_sample *sums = xcalloc(profile->stacks.count, sizeof *sums);
    for (size_t t = 0; t < pprof->tree->threads.count; t++) {
        const struct call_tree_thread *thread = &pprof->tree->threads.items[t];
        for (size_t i = 0; i < thread->samples.count; i++) {
            struct profile_sample sample = profile->samples.items[thread->samples.items[i]];
            struct pprof_sample *sum = &sums[sample.stack];
            *sum = (struct pprof_sample){sample.stack, thread->thread, sum->count + 1,
                                         sum->weight + sample.weight};
        }
        for (size_t i = 0; i < thread->samples.count; i++) {
            struct pprof_sample *sum =
                &sums[profile->samples.items[thread->samples.items[i]].stack];
            if (sum->count > 0)
                put_sample(pprof, sum);
            *sum = (struct pprof_sample){0};
        }
    }
    free(sums);
}

static void put_type(struct pprof *pprof, uint32_t field, const char *name, const char *unit)
{
    size_t type = protobuf_begin(&pprof->message, field);
    protobuf_number(&pprof->message, TYPE_NAME, string_id(pprof, name));
    protobuf_number(&pprof->message, TYPE_UNIT, string_id(pprof, unit));
    protobuf_end(&pprof->message, type);
}

/* The caller frees it. */
static char *type_name(const struct pprof *pprof, const struct profile_event *event)
{
    char *name = xstrdup(pprof->style.is_wall ? "wall" : event->counts_time ? "cpu" : event->name);
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at))
            *at = '_';
    return name;
}

static void put_header(struct pprof *pprof, const struct export_profile *input)
{
    const struct call_tree *tree = pprof->tree;
    struct protobuf *message = &pprof->message;
    char *name = type_name(pprof, input->event);
    const char *unit = input->event->counts_time ? "nanoseconds" : "count";
    put_type(pprof, SAMPLE_TYPE, "samples", "count");
    put_type(pprof, SAMPLE_TYPE, name, unit);
    put_type(pprof, PERIOD_TYPE, name, unit);
    free(name);
    protobuf_number(message, PERIOD, input->period);
    protobuf_number(message, DURATION_NANOS, tree->end - tree->start);
    int64_t wall_offset = tree->profile->wall_clock_offset;
    protobuf_number(message, TIME_NANOS, wall_offset ? tree->start + (uint64_t)wall_offset : 0);

    /* It says that every address is resolved, so that pprof looks for no binary. */
    size_t mapping = protobuf_begin(message, MAPPING);
    protobuf_number(message, MAPPING_ID, ONLY_MAPPING);
    protobuf_number(message, MAPPING_LIMIT, UINT64_MAX);
    protobuf_number(message, MAPPING_FILE, string_id(pprof, call_tree_title(tree)));
    for (uint32_t field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINES; field++)
        protobuf_number(message, field, 1);
    protobuf_end(message, mapping);
}

static void put_tables(struct pprof *pprof)
{
    struct protobuf *message = &pprof->message;
    for (size_t i = 0; i < pprof->functions.count; i++) {
        size_t function = protobuf_begin(message, FUNCTION);
        protobuf_number(message, FUNCTION_ID, i + 1);
        protobuf_number(message, FUNCTION_NAME, pprof->functions.items[i].name);
        protobuf_number(message, FUNCTION_FILE, pprof->functions.items[i].file);
        protobuf_number(message, FUNCTION_START_LINE, pprof->functions.items[i].start_line);
        protobuf_end(message, function);
        compress_some(pprof, false);
    }
    /* Strings must be UTF-8, and pprof prints them to the terminal as they are. */
    for (size_t i = 0; i < pprof->strings.texts.count; i++) {
        char *escaped = text_escape(pprof->strings.texts.items[i]);
        protobuf_string(message, STRING, escaped);
        free(escaped);
        compress_some(pprof, false);
    }
}

struct pprof_size pprof_write(FILE *out, const struct export_profile *input,
                              struct pprof_style style)
{
    enum {
        GZIP_WINDOW = 16 + MAX_WBITS,
        MEMORY_LEVEL = 8
    };
    struct pprof pprof = {.tree = &input->tree, .style = style, .out = out};
    if (deflateInit2(&pprof.gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        exit(message_fail("out of memory"));
    pprof.location_ids = xcalloc(input->tree.profile->frames.count, sizeof *pprof.location_ids);

    string_id(&pprof, ""); /* string 0 must be empty */
    put_header(&pprof, input);
    put_samples(&pprof);
    put_tables(&pprof);
    compress_some(&pprof, true);

    struct pprof_size size = {pprof.sample_count, pprof.gzip.total_in};
    deflateEnd(&pprof.gzip);
    free(pprof.message.bytes.items);
    free(pprof.functions.items);
    free(pprof.location_ids);
    index_free(&pprof.function_index);
    interner_free(&pprof.strings);
    return size;
}

void export_pprof(FILE *out, const struct export_profile *input)
{
    pprof_write(out, input, (struct pprof_style){0});
}
