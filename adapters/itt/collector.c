/* The two functions that a program with VTune support looks for in the library that
 * INTEL_JIT_PROFILER64 names. The scope is never closed, since other JITs in the process may go on
 * after one has shut down. */
#include "collector.h"

#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))

static struct jitscope *scope;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* ---- Who is calling ----
 *
 * A module that holds a copy of jitscope, which an ELF note gives away, reports its code by itself.
 * So its events are dropped. That covers the `vtune` output, of the host and of our own copy. */

struct sender {
    uintptr_t address; /* in its code */
    uintptr_t base;
    bool has_library;
};

static bool holds_our_note(const char *notes, size_t size, size_t alignment)
{
    static const char name[] = "jitscope";
    size_t mask = alignment == 8 ? 7 : 3;
    ElfW(Nhdr) note;
    for (size_t at = 0; at + sizeof note + sizeof name <= size;) {
        memcpy(&note, notes + at, sizeof note);
        at += sizeof note;
        if (note.n_namesz == sizeof name && memcmp(notes + at, name, sizeof name) == 0)
            return true;
        at = (at + note.n_namesz + mask) & ~mask;
        at = (at + note.n_descsz + mask) & ~mask;
    }
    return false;
}

static int examine_module(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    struct sender *sender = context;
    const ElfW(Phdr) *segments = module->dlpi_phdr;
    bool found = false;
    for (size_t i = 0; i < module->dlpi_phnum && !found; i++)
        found = segments[i].p_type == PT_LOAD &&
                sender->address - module->dlpi_addr - segments[i].p_vaddr < segments[i].p_memsz;
    if (!found)
        return 0;
    sender->base = module->dlpi_addr;
    for (size_t i = 0; i < module->dlpi_phnum; i++)
        if (segments[i].p_type == PT_NOTE)
            sender->has_library |=
                holds_our_note((const char *)(module->dlpi_addr + segments[i].p_vaddr),
                               segments[i].p_memsz, segments[i].p_align);
    return 1;
}

/* ---- Events ---- */

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void release_lock(void)
{
    pthread_mutex_unlock(&lock);
}

static void start(void)
{
    /* Lines are kept even with no output, for a tool that attaches later. */
    struct jitscope_opts opts = {.size = sizeof opts, .name = "itt", .detail = JITSCOPE_DETAIL_SRC};
    int error = jitscope_open(&opts, &scope);
    if (error < 0)
        fprintf(stderr, "jitscope: code reported through Intel's JIT API will have no names: %s\n",
                strerror(-error));
    /* After the library's handlers, so that fork takes our lock before the scope's. */
    pthread_atfork(take_lock, release_lock, release_lock);
}

/* The fields that every sort of load has, though not at the same offsets. */
#define FIELDS_OF(load)                                                                            \
    .id = (load)->id, .start = (uintptr_t)(load)->start, .length = (load)->length,                 \
    .name = (load)->name, .file = (load)->file, .lines = (load)->lines,                            \
    .line_count = (load)->line_count

static bool handle(unsigned event, const void *data, uintptr_t sender)
{
    const struct itt_load *load = data;
    const struct itt_load_v2 *newer = data;
    const struct itt_inline *call = data;
    const struct itt_update_v2 *update = data;
    if (event == ITT_SHUTDOWN)
        return jitscope_flush(scope) == 0;
    if (!data)
        return false;
    switch (event) {
    case ITT_LOAD:
        return methods_load(scope, &(struct region){.sender = sender, FIELDS_OF(load)});
    case ITT_LOAD_V2:
    case ITT_LOAD_V3:
        return methods_load(scope, &(struct region){.sender = sender, FIELDS_OF(newer)});
    case ITT_INLINE:
        return methods_inline(
            scope, &(struct region){.sender = sender, .parent = call->parent, FIELDS_OF(call)});
    case ITT_UPDATE:
        return methods_update(scope, load->start);
    case ITT_UPDATE_V2:
        return methods_update(scope, update->start);
    case ITT_UNLOAD:
        return methods_unload(scope, &(struct region){.sender = sender, .id = load->id});
    default:
        return false;
    }
}

/* 1 says that a profiler is sampling, without which some programs send nothing. */
EXPORTED unsigned Initialize(void)
{
    return 1;
}

/* Gives 1 if the event was understood. */
EXPORTED unsigned NotifyEvent(unsigned event, void *data)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct sender sender = {.address = (uintptr_t)__builtin_return_address(0)};
    dl_iterate_phdr(examine_module, &sender);
    if (sender.has_library)
        return 1;
    int host_errno = errno;
    pthread_once(&once, start);
    take_lock();
    bool handled = scope && handle(event, data, sender.base);
    release_lock();
    errno = host_errno;
    return handled;
}
