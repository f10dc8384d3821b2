#include "runtime/jvm/hotspot.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/path.h"
#include "runtime/jvm/events.h"
#include "runtime/jvm/frames.h"
#include "runtime/jvm/threads.h"

enum {
    OLDEST_VERSION = 8,
    NEWEST_VERSION = 25,
    MOST_EARLY_TRIES = 500 /* at tables that libjvm's initialisers have yet to fill */
};

struct hotspot {
    struct jvm jvm;
    struct reader_process *process;
    struct jvm_flags flags;
    struct jvm_frames *frames; /* NULL until the JVM has started */
    struct jvm_threads *threads;
    struct jvm_event_source event_source;
    struct event_logs *events;
    unsigned tries;
    bool gave_up, changed_flag;
};

/* ---- Versions ---- */

static bool is_known_version(unsigned long version)
{
    return version >= OLDEST_VERSION && version <= NEWEST_VERSION;
}

/* Judges by the file `release` above the JDK's programs. */
static bool knows(const char *program)
{
    static const char key[] = "JAVA_VERSION=\"";
    char *real = realpath(program, NULL), *path = real ? path_beside(real, "../release") : NULL;
    FILE *file = path && path_is_file(path) ? fopen(path, "re") : NULL;
    bool known = true;
    for (char line[256]; file && fgets(line, sizeof line, file);) {
        const char *value = line + sizeof key - 1;
        if (strncmp(line, key, sizeof key - 1) == 0) /* up to JDK 8 it starts with "1." */
            known &= is_known_version(strtoul(value + (strncmp(value, "1.", 2) ? 0 : 2), NULL, 10));
        else if (strcasestr(line, "openj9"))
            known = false;
    }
    if (file)
        fclose(file);
    free(path);
    free(real);
    return known;
}

/* ---- Starting ---- */

static void give_up(struct hotspot *hotspot, char *reason)
{
    hotspot->gave_up = true;
    hotspot->process->give_up(hotspot->process, reason);
    free(reason);
}

/* The JVM generates its call stub after it has read its options and made its code cache, and well
 * before it compiles anything. */
static bool has_started(struct hotspot *hotspot)
{
    struct jvm *jvm = &hotspot->jvm;
    if (!jvm->layout.call_stub_return.offset) {
        jvm_read_layout(jvm);
        if (++hotspot->tries == MOST_EARLY_TRIES)
            give_up(hotspot, xstrdup("this JVM's tables for debuggers are empty"));
    }
    return jvm_read(jvm, 0, jvm->layout.call_stub_return) != 0;
}

static void try_to_start(struct hotspot *hotspot)
{
    struct jvm *jvm = &hotspot->jvm;
    if (hotspot->frames || hotspot->gave_up || !has_started(hotspot))
        return;
    const char *missing = jvm_read_layout(jvm);
    if (!missing && is_known_version(jvm->version))
        hotspot->frames = jvm_frames_new(jvm, hotspot->process->log);
    if (hotspot->frames) {
        hotspot->event_source.jvm = jvm;
        hotspot->flags = jvm_read_flags(jvm);
        hotspot->threads = jvm_threads_new(jvm, &hotspot->flags, hotspot->process);
        hotspot->changed_flag =
            hotspot->process->launched && jvm_keep_positions(jvm, &hotspot->flags, true);
    } else if (!memory_number(jvm->memory, jvm->symbols.fields.rows, sizeof(uint64_t))) {
        hotspot->gave_up = true; /* it has ended meanwhile */
    } else if (!is_known_version(jvm->version)) {
        give_up(hotspot, xformat("it is JDK %u, and only %d to %d can be read", jvm->version,
                                 OLDEST_VERSION, NEWEST_VERSION));
    } else {
        give_up(hotspot, xformat("this build of JDK %u does not describe %s", jvm->version,
                                 missing ? missing : "its code cache"));
    }
}

void *hotspot_open(struct reader_process *process, const struct jvm_symbols *symbols)
{
    struct hotspot *hotspot = xmalloc(sizeof *hotspot);
    *hotspot = (struct hotspot){.jvm = {.memory = &process->memory, .symbols = *symbols, .tick = 1},
                                .process = process,
                                .event_source.log = process->log};
    hotspot->events = event_logs_new(process, &jvm_event_log, &hotspot->event_source);
    try_to_start(hotspot);
    return hotspot;
}

static void keep_private_symbol(void *context, const char *name, uint64_t address, uint64_t size)
{
    (void)size;
    struct jvm_private_symbols *symbols = context;
    if (strcmp(name, "_ZN12StubCodeDesc5_listE") == 0)
        symbols->stub_list = address;
    else if (strncmp(name, "_ZN16java_lang_", 15) != 0)
        return;
    else if (strstr(name, "Thread12_name_offsetE"))
        symbols->thread_name_offset = address;
    else if (strstr(name, "Thread13_eetop_offsetE"))
        symbols->thread_peer_offset = address;
    else if (strstr(name, "String12value_offsetE") || strstr(name, "String13_value_offsetE"))
        symbols->string_value_offset = address;
    else if (strstr(name, "String12coder_offsetE") || strstr(name, "String13_coder_offsetE"))
        symbols->string_coder_offset = address;
}

static void *open_module(struct reader_process *process, struct module *module)
{
    struct jvm_symbols symbols = {0};
    struct jvm_table *fields = &symbols.fields, *types = &symbols.types;
    const struct {
        uint64_t *address;
        const char *name;
    } exports[] = {
        {&fields->rows, "gHotSpotVMStructs"},
        {&fields->stride, "gHotSpotVMStructEntryArrayStride"},
        {&fields->type_name, "gHotSpotVMStructEntryTypeNameOffset"},
        {&fields->field_name, "gHotSpotVMStructEntryFieldNameOffset"},
        {&fields->field_type, "gHotSpotVMStructEntryTypeStringOffset"},
        {&fields->is_static, "gHotSpotVMStructEntryIsStaticOffset"},
        {&fields->offset, "gHotSpotVMStructEntryOffsetOffset"},
        {&fields->address, "gHotSpotVMStructEntryAddressOffset"},
        {&types->rows, "gHotSpotVMTypes"},
        {&types->stride, "gHotSpotVMTypeEntryArrayStride"},
        {&types->type_name, "gHotSpotVMTypeEntryTypeNameOffset"},
        {&types->size, "gHotSpotVMTypeEntrySizeOffset"},
    };
    for (size_t i = 0; i < COUNT_OF(exports); i++) {
        *exports[i].address = module_export(module, exports[i].name, NULL);
        if (*exports[i].address)
            continue;
        if (strcmp(path_base_name(module_path(module)), "libjvm.so") == 0)
            process->give_up(process, "it is not HotSpot, or has no tables for debuggers");
        return NULL;
    }
    module_visit(module, false, "_ZN1", keep_private_symbol, &symbols.private);
    return hotspot_open(process, &symbols);
}

/* ---- Recording ---- */

static void tick(void *state)
{
    struct hotspot *hotspot = state;
    hotspot->jvm.tick++;
    try_to_start(hotspot);
    event_logs_poll(hotspot->events);
}

static enum walk_step step(void *state, struct walk *walk)
{
    struct hotspot *hotspot = state;
    return hotspot->frames ? jvm_frames_step(hotspot->frames, walk) : STEP_NOT_MINE;
}

static void finish(void *state, struct walk *walk)
{
    struct hotspot *hotspot = state;
    if (hotspot->threads)
        jvm_threads_see(hotspot->threads, walk->tid);
}

static void close_reader(void *state)
{
    struct hotspot *hotspot = state;
    hotspot->jvm.tick++;
    event_logs_close(hotspot->events);
    if (hotspot->changed_flag)
        jvm_keep_positions(&hotspot->jvm, &hotspot->flags, false);
    jvm_threads_free(hotspot->threads);
    jvm_frames_free(hotspot->frames);
    free(hotspot);
}

const struct runtime_reader hotspot_reader = {.knows = knows,
                                              .open = open_module,
                                              .tick = tick,
                                              .step = step,
                                              .finish = finish,
                                              .close = close_reader};
