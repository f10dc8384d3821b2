/* What the parts of the recording reader share. Queued records are played in three steps:
 *
 *   recording_tasks.c   follows processes and threads, and collects their marker mappings
 *   recording_files.c   reads the side files of the processes that have samples
 *   recording_stacks.c  follows the mappings, and resolves each sample at its own time
 */
#ifndef TOOL_RESOLVE_PRIVATE_H
#define TOOL_RESOLVE_PRIVATE_H

#include "base/number_map.h"
#include "jitfiles/offline.h"
#include "model/code.h"
#include "model/mappings.h"
#include "native/native.h"
#include "resolve/queue.h"
#include "resolve/recording.h"
#include "resolve/search.h"
#include "runtime/runtime.h"
#include "unwind/unwind.h"

enum {
    MAX_ANCESTORS = 256 /* through which forked code is inherited */
};

/* The mapping by which a process announces a jitdump. */
struct marker {
    const char *path;
    uint64_t inode, time;
};

/* What only the reader needs to know of a process. */
struct process_state {
    struct mappings mappings;
    uint64_t generation; /* changes whenever an address may resolve differently */
    const struct runtime *runtime;
    struct code_table *given_code; /* see recording_code */
    bool replaced;                 /* a later process has its pid */
    bool wanted;                   /* it or a descendant has samples */
    bool pid_had_marker;           /* in this program, or an earlier one */
    bool has_mappings;
    bool has_library;        /* ours, on its own or in an adapter */
    bool has_anonymous_code; /* that it mapped itself */
    bool saw_unmapped;       /* an address was resolved to no mapping in this generation */

    uint32_t cut_stack; /* see recording_cut_stack; plus one */

    VEC(struct marker) markers;
    VEC(struct offline_mapping) file_mappings;
    size_t markers_read;
    bool searched;            /* for files that no marker announces */
    uint64_t files_signature; /* of the side files of a live process */
    VEC(const char *) side_files;

    /* Paths for explanations, or NULL. */
    const char *missing_dump, *unreadable_file, *cut_dump, *damaged_dump, *unmarked_dump;
    const char *mistimed_dump, *map, *stale_map;
    uint64_t mistiming; /* from the last sample to that dump's first record */
    bool has_dump, clock_estimated;
};

struct mapped_file {
    struct native_file file;
    struct native_image *image; /* made at first use */
};

/* Why a frame has no name, or a doubtful one. */
enum cause {
    CAUSE_NONE,
    CAUSE_AMBIGUOUS,
    CAUSE_UNREPORTED,
    CAUSE_TOO_EARLY,
    CAUSE_UNLOADED,
    CAUSE_UNMAPPED,
    CAUSE_NATIVE,
    CAUSE_KERNEL,
    CAUSE_GUEST
};

enum space {
    SPACE_USER,
    SPACE_KERNEL,
    SPACE_GUEST
};

/* What an address held at some time. */
struct location {
    const struct code *code;
    uint64_t offset; /* in the file */
    uint32_t file;   /* or MAPPING_ANONYMOUS */
    enum cause cause;
    struct validity validity;
};

/* An address of a process, and the frames that it was last resolved to, outermost first. */
struct site {
    uint64_t address;
    uint32_t process;
    uint32_t first_frame;
    uint16_t frame_count;
    uint8_t space, cause;
    struct validity validity;
};

/* Lets an inlined callee find its own compiled version, which knows where it is defined. */
struct definitions {
    struct code_table *table;
    struct index index;
};

struct caller {
    uint64_t address;
    enum space space;
};

struct recording {
    struct recording_options options;
    struct profile profile;
    struct perfdata *reader;
    const struct perfdata_info *info;
    char *path, *folder;
    const char *label; /* for explanations, or NULL */
    bool live;
    bool own_folder;  /* the folder was named as the recording, so all in it belongs to it */
    int64_t finished; /* in seconds since 1970; 0 if unknown */

    struct queue queue;
    uint64_t latest_time, settled_time; /* now, and at the previous round */
    size_t carried_weight;              /* of what the last batch left in the queue */
    uint64_t sample_count;
    bool last_batch, too_large;

    VEC(struct process_state) states;   /* one for each of the profile's processes */
    struct number_map latest_processes; /* a pid -> its process, plus one */
    struct index thread_index;
    uint64_t generations;

    struct search search;
    struct offline_folders offline_folders; /* while side files are read */
    VEC(const char *) side_files;

    struct mapping_pool mapping_pool;
    VEC(struct mapped_file) files;
    struct index file_index, file_id_index;
    struct perfdata_change kernel_mapping;
    struct native_set *natives;
    struct native_image *kernel;

    VEC(struct site) sites;
    struct index site_index;
    struct number_map code_symbols; /* a struct code -> its symbol, plus one */
    VEC(struct definitions) definitions;
    struct number_map definition_places; /* a code table -> its place in those, plus one */
    VEC(uint8_t) causes;                 /* an enum cause for each frame */

    VEC(struct caller) callers; /* of the sample in hand, innermost first */
    struct unwinder *unwinder;
    struct unwind_stack *unwound;
    uint64_t unwind_ends[UNWIND_END_COUNT];
    bool walked; /* its stacks were unwound while it was recorded */
};

/* recording_tasks.c */
uint32_t recording_process(struct recording *recording, uint32_t pid);
void recording_play_tasks(struct recording *recording);

/* recording_files.c */
void recording_read_side_files(struct recording *recording);

/* recording_clock.c. Reads a dump, and relates its clock to that of the samples. A `marker_time` of
 * 0 is unknown. */
void recording_read_dump(struct recording *recording, uint32_t process, const char *path,
                         uint64_t marker_time);

/* recording_places.c. Times are on the clock of the process's code. */
uint64_t recording_code_time(const struct recording *recording, uint32_t process, uint64_t time);
void recording_add_mapping(struct recording *recording, const struct queued_change *queued);
struct location recording_locate(struct recording *recording, uint32_t process, uint64_t address,
                                 uint64_t time);
struct native_image *recording_image(struct recording *recording, uint32_t file);
struct native_image *recording_kernel(struct recording *recording);

/* recording_frames.c. A site lasts until the next call. */
const struct site *recording_site(struct recording *recording, uint32_t process, enum space space,
                                  uint64_t address, uint64_t time);
/* The stack of one frame, "[stack cut]", from which stacks that are not whole begin. */
uint32_t recording_cut_stack(struct recording *recording, uint32_t process);
/* Drops all that points into code tables, before one is freed or its map lines change. */
void recording_forget_code(struct recording *recording);

/* recording_stacks.c */
void recording_play_samples(struct recording *recording);
/* Whether the frame is of JIT code whose unwinding record shows that it has no frame pointer. */
bool recording_hides_caller(const struct profile *profile, struct unwinder *unwinder,
                            const struct profile_frame *frame);
bool recording_event_matches(const char *name, const char *wanted);

/* recording_explain_*.c */
void recording_explain_names(const struct recording *recording, const uint64_t *stack_samples);
void recording_explain_stacks(const struct recording *recording, const uint64_t *stack_samples);

/* The folder in which to put a side file, for a message. */
const char *recording_home(const struct recording *recording);

/* Says "N samples (P%) TEXT". */
void recording_tell(const struct recording *recording, uint64_t count, const char *text);

static inline bool validity_holds(const struct validity *validity, uint64_t generation,
                                  uint64_t time)
{
    return validity->generation == generation && validity->from <= time && time <= validity->until;
}

static inline void validity_narrow(struct validity *validity, uint64_t from, uint64_t until)
{
    validity->from = from > validity->from ? from : validity->from;
    validity->until = until < validity->until ? until : validity->until;
}

#endif
