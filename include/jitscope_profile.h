/* ---- Profiles ----
 *
 * Exact counts, the values seen at a site, and coverage, for the JIT to read back and for LLVM's
 * tools. Profiles, sites and names last until the scope closes. A NULL scope gives NULL profiles,
 * counters and sites; these ignore every call, and read as zeros. A forked child can read its
 * parent's counts, and writes only its own. */

#define JITSCOPE_MAX_PROFILE_COUNTERS 16777216u /* counters, and regions, of one function */
#define JITSCOPE_MAX_SITES 65535u               /* sites of each kind in one function */
#define JITSCOPE_MAX_SITE_VALUES 255u           /* values that one site keeps */

struct jitscope_profile;
struct jitscope_site;

/* Source text that runs as often as a counter says. Lines and columns count from 1, and the end
 * column is just past the text. Columns that are both 0 mean whole lines. Regions may nest. */
struct jitscope_region {
    uint32_t counter, line, column, end_line, end_column;
};

/* Sites count with atomic adds. Without this, threads that race at one site may lose counts. */
#define JITSCOPE_PROFILE_ATOMIC 0x1u

struct jitscope_profile_opts {
    uint32_t size;
    uint32_t flags;   /* JITSCOPE_PROFILE_* */
    uint64_t hash;    /* of the function's shape: change it when counters or sites change meaning */
    const char *name; /* not empty; with `hash`, it identifies the function from run to run */
    /* The JIT's own array, if any, which is counted too. It must last until it is retired. */
    uint64_t *counters;
    /* For coverage, in any order. They replace the function's earlier ones. */
    const char *file;
    const struct jitscope_region *regions;
    uint32_t region_count;
    uint32_t counter_count; /* at least 1; by custom the first counts entries to the function */
    uint32_t call_sites;
    uint32_t value_sites;
    uint32_t site_values; /* how many values each site keeps; 0 means 8 */
    uint32_t reserved;
};

/* Gives the profile of that name and hash, making it if it is new, so that counts add up over
 * recompilations. Gives -EEXIST if it has other numbers of counters or sites, and on failure *out
 * is NULL. `flags` and `site_values` stay as they were first given. */
JITSCOPE_API int jitscope_profile_get(struct jitscope *scope,
                                      const struct jitscope_profile_opts *opts,
                                      struct jitscope_profile **out);

/* The profile's own counters, which never move. Generated code adds to them directly. */
JITSCOPE_API uint64_t *jitscope_profile_counters(struct jitscope_profile *profile);

/* Keeps the counts in an array of the JIT's, and never touches it again. Else gives -ENOENT. */
JITSCOPE_API int jitscope_profile_retire(struct jitscope_profile *profile,
                                         const uint64_t *counters);

/* From now on a call to `entry` is a call to this function. `entry` lies in code that has been
 * reported, or the call gives -ENOENT; it follows that code's moves, and ends with its removal.
 * A function may have any number of entries. */
JITSCOPE_API int jitscope_profile_bind(struct jitscope_profile *profile, const void *entry);

enum jitscope_site_kind {
    JITSCOPE_SITE_CALL, /* the addresses that an indirect call goes to */
    JITSCOPE_SITE_VALUE /* sizes, or any other integers */
};

/* Each kind is numbered from 0. NULL if there is no such site. Signal-safe. */
JITSCOPE_API struct jitscope_site *jitscope_profile_site(struct jitscope_profile *profile,
                                                         enum jitscope_site_kind kind,
                                                         uint32_t index);

/* Counts one value. A full site gives up its rarest value, so that its counts may be low, but it
 * always holds any value with a share above 1 / site_values. Generated code calls this as a plain
 * C function. Takes no lock and allocates nothing. Signal-safe. */
JITSCOPE_API void jitscope_site_record(struct jitscope_site *site, uint64_t value);

/* Copies the first `count` totals: those of every array, and those loaded. Zeros fill the rest. */
JITSCOPE_API int jitscope_profile_read(struct jitscope_profile *profile, uint64_t *counts,
                                       size_t count);

struct jitscope_value {
    uint64_t count; /* 0 in a row that holds no value */
    uint64_t value; /* at a call site, the callee's latest entry that is live, or 0 */
    /* At a call site, the callee's name; NULL for all the addresses that were bound to nothing. */
    const char *name;
    struct jitscope_profile *profile; /* the callee's, or NULL if this run has none yet */
};

/* Fills `count` rows with the site's values, loaded ones included, the most frequent first.
 * *total, if given, gets the number of all that were recorded, kept or not. */
JITSCOPE_API int jitscope_site_read(struct jitscope_site *site, struct jitscope_value *values,
                                    size_t count, uint64_t *total);

/* Loads an earlier run's .profraw or .proftext, for functions of the same name and hash to read,
 * now or once they are made. Loads add up. Files leave loaded counts out, so that nothing counts
 * twice, unless their format has "loaded=yes". A file is taken whole or not at all: it gives
 * -EBADMSG if it is damaged, -ENOTSUP if it is of another kind, and -EEXIST if a function has
 * other numbers of counters or sites here. The log says why, except for -ENOENT. */
JITSCOPE_API int jitscope_load_profiles(struct jitscope *scope, const char *path);

/* Zeroes every count and site: the JIT's own arrays, and what was loaded, too. */
JITSCOPE_API int jitscope_reset_profiles(struct jitscope *scope);
