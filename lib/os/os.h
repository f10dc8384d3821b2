/* What the library needs from an operating system. Functions return 0 or a negative errno, and may
 * change errno; public entry points restore it. */
#ifndef JSCOPE_OS_OS_H
#define JSCOPE_OS_OS_H

#include <stdbool.h>

#include "jitscope.h"
#include "os/parts.h"

#define JSCOPE_PATH_MAX 4096

#ifdef _WIN32
#define JSCOPE_OS_IS_WINDOWS true
#else
#define JSCOPE_OS_IS_WINDOWS false
#endif

/* ---- Threads and processes ---- */

struct jscope_mutex {
    _Alignas(8) unsigned char storage[64];
};

void jscope_mutex_init(struct jscope_mutex *mutex);
void jscope_mutex_destroy(struct jscope_mutex *mutex);
void jscope_mutex_lock(struct jscope_mutex *mutex);
bool jscope_mutex_try(struct jscope_mutex *mutex);
void jscope_mutex_unlock(struct jscope_mutex *mutex);

/* Gives up after about a second, for a holder that may never run again. */
bool jscope_mutex_lock_or_give_up(struct jscope_mutex *mutex);

/* Locks that all scopes of this copy of the library share, in the order in which they are taken. */
enum jscope_global {
    JSCOPE_GLOBAL_FORK,   /* lets one thread fork at a time */
    JSCOPE_GLOBAL_SCOPES, /* for the list of scopes; each scope's own lock comes after it */
    JSCOPE_GLOBAL_SINKS   /* taken only under a scope's lock, so that fork never finds it held */
};
struct jscope_mutex *jscope_os_global(enum jscope_global which);

/* A thread that was cancelled inside the library would leave a scope locked. Between these two
 * calls, pthread_cancel stays pending. They nest, and `end` takes the result of `begin`.
 *
 * The pair would add a third to the cost of a report, so adding, moving and removing code do
 * without it. Whatever they can reach that is a cancellation point has a pair of its own: hooks,
 * callbacks, and here sleeping, reading memory, and opening, writing and closing files. */
int jscope_os_no_cancel_begin(void);
void jscope_os_no_cancel_end(int before);

void jscope_os_yield(void);
void jscope_os_nap(void); /* for about a millisecond */

/* A non-zero number that no other running thread has. Makes no system call. */
uintptr_t jscope_os_thread(void);
uint32_t jscope_os_pid(void);
uint32_t jscope_os_tid(void); /* cached */

enum jscope_thread_state {
    JSCOPE_THREAD_UNKNOWN,
    JSCOPE_THREAD_ASLEEP, /* as when it waits for a lock */
    JSCOPE_THREAD_BUSY
};

/* Of a thread of this process. */
enum jscope_thread_state jscope_os_thread_state(uint32_t tid);

/* A number that is different in every child, however it was forked. Makes no system call. */
uint32_t jscope_os_generation(void);
void jscope_os_new_generation(void); /* for the fork handler of a child */

struct jscope_process_hooks {
    void (*before_fork)(void);
    void (*in_parent)(void);
    void (*in_child)(void);
    void (*at_exit)(void); /* also when the library is unloaded */
};

/* Only the first call has an effect. */
void jscope_os_hook_process(const struct jscope_process_hooks *hooks);

/* ---- Surroundings ---- */

uint64_t jscope_os_now(void);    /* nanoseconds of the clock that profilers expect in a jitdump */
uint64_t jscope_os_random(void); /* for unique names; not secret */
bool jscope_os_is_privileged(void);   /* set-id, so that the environment is not to be trusted */
const char *jscope_os_temp_dir(void); /* where files go when no variable says */
const char *jscope_os_map_dir(void);  /* where profilers look for perf maps; NULL if nowhere */
void jscope_os_host_name(char *name, size_t size);
void jscope_os_error_text(int error, char *text, size_t size);
uint32_t jscope_os_elf_machine(void); /* the ELF number of this CPU */

/* Copies memory that may be unmapped. On failure `to` is all zeros. */
bool jscope_os_read_memory(void *to, uint64_t from, size_t size);

/* Raises no signal, whatever standard error has become. */
void jscope_os_write_stderr(const char *text, size_t size);

/* Makes `root` findable from outside the process, where the platform allows it. */
void jscope_os_publish(const void *root);

/* Why this platform has no output of that name, and what serves instead; NULL if it has. */
const char *jscope_os_lacks(const char *output);

/* The variable that names VTune's collector for this CPU. */
#if UINTPTR_MAX > UINT32_MAX
#define JSCOPE_OS_VTUNE_VARIABLE "INTEL_JIT_PROFILER64"
#else
#define JSCOPE_OS_VTUNE_VARIABLE "INTEL_JIT_PROFILER32"
#endif

/* Loads a shared library for good, or gives NULL and says why. */
void *jscope_os_load_library(const char *path, char *cause, size_t size);

/* NULL if the library has no such function. Cast the result to its real type. */
typedef void jscope_any_fn(void);
jscope_any_fn *jscope_os_find_function(void *library, const char *name);

/* ---- Files ---- */

enum jscope_file_mode {
    JSCOPE_FILE_NEW,    /* must not exist; only we write it */
    JSCOPE_FILE_SHARED, /* made if absent; others may append to it too */
    JSCOPE_FILE_READ
};

/* A file that we write is regular, ours, mode 0600 if we made it, and never reached through a link.
 * If the host closes its descriptor, the next call opens it again. Zero is closed. */
struct jscope_file {
    bool is_open;
    enum jscope_file_mode mode;
    intptr_t handle;
    uint64_t device, inode;
    uint64_t size;              /* of a new file, as we left it */
    char path[JSCOPE_PATH_MAX]; /* absolute, so that it survives chdir */
};

/* -ELOOP means a link, and -EPERM a file of another owner or type. */
int jscope_file_open(struct jscope_file *file, const char *path, enum jscope_file_mode mode);
int jscope_file_close(struct jscope_file *file);

/* Someone else has changed the size of a JSCOPE_FILE_NEW. Shrink it to 0 to start again. */
#define JSCOPE_FILE_RESIZED (-ESPIPE)

/* A jitscope_write_fn that appends all the parts or, after an error, none. It raises no signal.
 * It may give JSCOPE_FILE_RESIZED, even for no parts. */
int jscope_file_write(void *file, const struct jitscope_part *parts, size_t count);

/* Reads exactly `size` bytes at `offset`, or gives -ENODATA. */
int jscope_file_read(struct jscope_file *file, uint64_t offset, void *data, size_t size);
int jscope_file_size(struct jscope_file *file, uint64_t *size);
int jscope_file_shrink(struct jscope_file *file, uint64_t size);

/* Whether the file was last written before this process began. */
bool jscope_file_predates_process(struct jscope_file *file);

struct jscope_mapping {
    void *memory;
    size_t size;
};

/* The mapping that makes profilers notice a jitdump. */
int jscope_file_map_marker(struct jscope_file *file, struct jscope_mapping *mapping);

/* Allocates `size` bytes of the file and maps them shared. Gives -ENOTSUP unless the file system is
 * known to rewrite in place, since elsewhere a store could raise SIGBUS. */
int jscope_file_map_shared(struct jscope_file *file, size_t size, struct jscope_mapping *mapping);

/* Takes disk space for `size` more bytes, which makes appending them cheaper, and leaves the file's
 * size alone. With 0 it gives back what was not used. It is only a hint. */
void jscope_file_expect(struct jscope_file *file, uint64_t size);

void jscope_os_unmap(struct jscope_mapping *mapping);

int jscope_os_set_writable(const char *path, bool is_writable); /* mode 0600, or 0400 */
int jscope_os_make_folder(const char *path);                    /* mode 0700; must not exist */
int jscope_os_rename(const char *from, const char *to);         /* replaces `to` atomically */
void jscope_os_remove(const char *path);                        /* a file, or an empty folder */

#endif
