/* A thread's name is a String on the Java heap, where the collector may move it while we read. So
 * the Thread object must point back to the JVM's own JavaThread, and two reads must agree. */
#include "runtime/jvm/threads.h"

#include <stdlib.h>

#include "base/number.h"
#include "base/number_map.h"
#include "linux/proc.h"
#include "runtime/jvm/spelling.h"

enum {
    MOST_THREADS = 1 << 15,
    MOST_NAME_LENGTH = 1024,
    REREAD_TICKS = 32,
    REPEAT_TICKS = 4,
    MOST_MISSES = 10, /* each doubles the wait, since the collector's threads are never found */
    THREADS_FOR_A_TICK = 32 /* a longer list is read less often */
};

struct seen {
    uint64_t id; /* as the JVM knows it, in its own pid namespace */
    uint64_t next_tick, name_hash;
    unsigned misses;
    bool repeated; /* we read ahead of the records, so the kernel's short name may follow ours */
};

struct jvm_threads {
    const struct jvm *jvm;
    struct jvm_flags flags;
    struct reader_process *process;
    struct number_map listed; /* an id -> its JavaThread at the last scan */
    uint64_t next_scan_tick;
    struct number_map places; /* a tid -> 1 + its index in `seen` */
    VEC(struct seen) seen;
};

/* ---- The list of threads ---- */

static uint64_t read_id(const struct jvm *jvm, uint64_t thread)
{
    return jvm_read(jvm, jvm_read(jvm, thread, jvm->layout.os_thread), jvm->layout.os_thread_id);
}

static void add_thread(struct jvm_threads *threads, uint64_t thread)
{
    number_map_set(&threads->listed, read_id(threads->jvm, thread), thread);
}

/* Newer versions have an array, and older ones a linked list. */
static void scan(struct jvm_threads *threads)
{
    const struct jvm *jvm = threads->jvm;
    const struct jvm_layout *layout = &jvm->layout;
    number_map_free(&threads->listed);
    if (layout->thread_list.size) {
        uint64_t list = jvm_read(jvm, 0, layout->thread_list);
        size_t count = number_min(jvm_read(jvm, list, layout->list_length), MOST_THREADS);
        uint64_t *array = memory_copy(jvm->memory, jvm_read(jvm, list, layout->list_threads),
                                      count * sizeof *array);
        for (size_t i = 0; array && i < count; i++)
            add_thread(threads, array[i]);
        free(array);
    } else {
        uint64_t thread = jvm_read(jvm, 0, layout->first_thread);
        for (size_t i = 0; thread && i < MOST_THREADS; i++) {
            add_thread(threads, thread);
            thread = jvm_read(jvm, thread, layout->next_thread);
        }
    }
    threads->next_scan_tick = jvm->tick + 1 + threads->listed.items.count / THREADS_FOR_A_TICK;
}

/* Gives 0 if it was not listed, or has ended. */
static uint64_t find_thread(const struct jvm_threads *threads, uint64_t id)
{
    uint64_t thread = number_map_get(&threads->listed, id);
    return thread && read_id(threads->jvm, thread) == id ? thread : 0;
}

/* ---- Java's objects ---- */

/* `variable` holds the field's offset. */
static uint64_t read_field(const struct jvm *jvm, uint64_t object, uint64_t variable, size_t size)
{
    uint64_t offset = memory_number(jvm->memory, variable, 4);
    return object && offset ? memory_number(jvm->memory, object + offset, size) : 0;
}

static uint64_t read_reference(const struct jvm_threads *threads, uint64_t object,
                               uint64_t variable)
{
    const struct jvm *jvm = threads->jvm;
    if (!threads->flags.compressed_oops)
        return read_field(jvm, object, variable, 8);
    uint64_t narrow = read_field(jvm, object, variable, 4);
    return narrow ? jvm_read(jvm, 0, jvm->layout.oop_base) +
                        (narrow << jvm_read(jvm, 0, jvm->layout.oop_shift) % 32)
                  : 0;
}

/* A String has an array of chars in JDK 8. Later it has bytes, one or two for each character. */
static char *read_string(const struct jvm_threads *threads, uint64_t string)
{
    const struct jvm *jvm = threads->jvm;
    const struct jvm_private_symbols *symbols = &jvm->symbols.private;
    uint64_t array = read_reference(threads, string, symbols->string_value_offset);
    bool is_wide = jvm->version == 8 || read_field(jvm, string, symbols->string_coder_offset, 1);
    uint64_t length_at = threads->flags.compact_headers      ? 8
                         : threads->flags.compressed_classes ? 12
                                                             : 16;
    uint64_t data_at = length_at == 16 && jvm->version < 23 ? 24 : length_at + 4;
    size_t size = memory_number(jvm->memory, array + length_at, 4) * (jvm->version == 8 ? 2 : 1);
    size_t width = is_wide ? 2 : 1;
    uint8_t *bytes = size && size / width <= MOST_NAME_LENGTH
                         ? memory_copy(jvm->memory, array + data_at, size)
                         : NULL;
    char *text = bytes ? jvm_spell_string(bytes, size / width, width) : NULL;
    free(bytes);
    return text;
}

static char *read_name_once(const struct jvm_threads *threads, uint64_t thread)
{
    const struct jvm *jvm = threads->jvm;
    const struct jvm_private_symbols *symbols = &jvm->symbols.private;
    uint64_t object = jvm_read(jvm, thread, jvm->layout.thread_object);
    if (jvm->version >= 16) /* it became a handle */
        object = memory_number(jvm->memory, object, sizeof object);
    if (read_field(jvm, object, symbols->thread_peer_offset, sizeof thread) != thread)
        return NULL;
    return read_string(threads, read_reference(threads, object, symbols->thread_name_offset));
}

/* ---- Names ---- */

static uint64_t hash_name(const char *name)
{
    return hash_bytes(1, name, strlen(name));
}

static bool update_name(struct jvm_threads *threads, pid_t tid, uint64_t thread, struct seen *seen)
{
    char *name = read_name_once(threads, thread);
    if (!name)
        return false;
    /* The launcher's thread takes this name when main has returned. */
    bool is_new = hash_name(name) != seen->name_hash;
    if ((is_new || !seen->repeated) && strcmp(name, "DestroyJavaVM") != 0) {
        char *again = read_name_once(threads, thread);
        if (again && strcmp(name, again) == 0) {
            threads->process->name_thread(threads->process, tid, name);
            seen->name_hash = hash_name(name);
            seen->repeated = !is_new;
        }
        free(again);
    }
    free(name);
    return true;
}

static struct seen *seen_of(struct jvm_threads *threads, pid_t tid)
{
    uint64_t place = number_map_get(&threads->places, (uint64_t)tid);
    if (place)
        return &threads->seen.items[place - 1];
    if (threads->seen.count == MOST_THREADS) {
        threads->seen.count = 0;
        number_map_free(&threads->places);
    }
    number_map_set(&threads->places, (uint64_t)tid, threads->seen.count + 1);
    struct seen *seen = vec_push(&threads->seen);
    *seen = (struct seen){.id = (uint64_t)proc_inner_pid(tid)};
    return seen;
}

void jvm_threads_see(struct jvm_threads *threads, pid_t tid)
{
    /* ZGC leaves references stale until Java itself loads them. */
    if (threads->flags.zgc || !threads->jvm->symbols.private.thread_name_offset)
        return;
    uint64_t tick = threads->jvm->tick;
    struct seen *seen = seen_of(threads, tid);
    if (tick < seen->next_tick)
        return;
    uint64_t thread = find_thread(threads, seen->id);
    if (!thread && tick >= threads->next_scan_tick) {
        scan(threads);
        thread = find_thread(threads, seen->id);
    }
    bool found = thread && update_name(threads, tid, thread, seen);
    seen->next_tick = tick + (!found           ? UINT64_C(1) << seen->misses
                              : seen->repeated ? REREAD_TICKS
                                               : REPEAT_TICKS);
    seen->misses = found ? 0 : (unsigned)number_min(seen->misses + 1, MOST_MISSES);
}

struct jvm_threads *jvm_threads_new(const struct jvm *jvm, const struct jvm_flags *flags,
                                    struct reader_process *process)
{
    struct jvm_threads *threads = xmalloc(sizeof *threads);
    *threads = (struct jvm_threads){.jvm = jvm, .flags = *flags, .process = process};
    return threads;
}

void jvm_threads_free(struct jvm_threads *threads)
{
    if (!threads)
        return;
    number_map_free(&threads->listed);
    number_map_free(&threads->places);
    free(threads->seen.items);
    free(threads);
}
