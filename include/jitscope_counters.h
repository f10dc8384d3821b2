/* ---- Counters ----
 *
 * Live figures for `jitscope top`, `jitscope counters` and Prometheus, which read them from outside
 * at their own pace. A NULL counter ignores every call. */

#define JITSCOPE_MAX_COUNTERS 4096u /* distinct names in one scope, released ones included */

struct jitscope_counter;

enum jitscope_counter_kind {
    JITSCOPE_COUNTER_GAUGE,       /* a level */
    JITSCOPE_COUNTER_TOTAL,       /* a running total, shown as a rate */
    JITSCOPE_COUNTER_DISTRIBUTION /* many observations, such as compile times */
};

struct jitscope_counter_opts {
    uint32_t size;
    uint32_t kind; /* an enum jitscope_counter_kind */
    double scale;  /* a value times this is in `unit`, as with 1e-9 and "seconds"; 0 means 1 */
    /* Stable, for scripts: up to 63 letters, digits and any of "_-.", starting with a letter.
     * Names that start with "jitscope" are taken. */
    const char *name;
    const char *display_name; /* for people; cut to 63 bytes */
    const char *unit;         /* such as "bytes" or "seconds"; cut to 15 bytes */

    /* A gauge or total may be polled in one of two ways, and then costs nothing until it is read.
     * `watch` is an aligned signed integer of the host's, of `watch_size` 4 or 8, which must last
     * until the release. `poll` runs under the scope's lock at each read inside the process, and
     * outside readers see its last result and the age of that. */
    const volatile void *watch;
    size_t watch_size;
    int64_t (*poll)(void *context);
    void *context;
};

/* Gives -EEXIST if a counter of that name is in use, and -ENOSPC past the limit. */
JITSCOPE_API int jitscope_counter_new(struct jitscope *scope,
                                      const struct jitscope_counter_opts *opts,
                                      struct jitscope_counter **out);

/* Hides the counter from readers; its variable and callback are not used again. Updates and
 * further releases stay harmless until the scope closes. A new counter of the same name and kind
 * gets the same handle, and starts at 0. */
JITSCOPE_API int jitscope_counter_release(struct jitscope_counter *counter);

/* Atomic, lock-free and signal-safe. `observe` is for distributions, and takes a negative value
 * as 0; the others are for gauges and totals. */
JITSCOPE_API void jitscope_counter_add(struct jitscope_counter *counter, int64_t amount);
JITSCOPE_API void jitscope_counter_set(struct jitscope_counter *counter, int64_t value);
JITSCOPE_API void jitscope_counter_observe(struct jitscope_counter *counter, int64_t value);

/* Values are not scaled. Texts last until the counter is released, and none is NULL. */
struct jitscope_reading {
    uint32_t size;
    uint32_t kind;
    const char *name;
    const char *display_name;
    const char *unit;
    const char *tier; /* for the built-in counters of live code, which have one reading a tier */
    double scale;
    uint64_t polled; /* when `poll` last ran, on the clock of records; else 0 */
    int64_t value;   /* for a distribution, the number of observations */
    int64_t sum;
    int64_t min;
    int64_t max;
    int64_t p50; /* quantiles are within 7% */
    int64_t p90;
    int64_t p99;
};

/* Gives -ENOENT after the release. */
JITSCOPE_API int jitscope_counter_read(struct jitscope_counter *counter,
                                       struct jitscope_reading *reading);

typedef void jitscope_reading_fn(void *context, const struct jitscope_reading *reading);

/* Polls every counter, built-in ones too, and passes each reading to `callback` if that is given.
 */
JITSCOPE_API int jitscope_poll(struct jitscope *scope, jitscope_reading_fn *callback,
                               void *context);
