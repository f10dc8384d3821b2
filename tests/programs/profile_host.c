/* Does what its arguments say, in order, and exits without closing its scope unless told to. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/profiles.h"

static struct jitscope *scope;

/* A function with no sites, which is entered `count` times and has all of that line. */
static int add_function(const char *name, uint32_t count)
{
    struct jitscope_region region = {0, count, 0, count, 0};
    struct jitscope_profile_opts opts = {.size = sizeof opts,
                                         .name = name,
                                         .hash = count,
                                         .counter_count = 1,
                                         .file = "names.txt",
                                         .regions = &region,
                                         .region_count = 1};
    struct jitscope_profile *profile;
    int error = jitscope_profile_get(scope, &opts, &profile);
    if (error == 0)
        jitscope_profile_counters(profile)[0] += count;
    return error;
}

/* The source is in test_profiles.py. */
static int add_covered(void)
{
    static const struct jitscope_region branchy[] = {
        {2, 4, 12, 6, 6}, {1, 2, 16, 4, 6}, {0, 1, 14, 8, 2}};
    static const struct jitscope_region unused[] = {{0, 10, 0, 12, 0}};
    static uint64_t counts[] = {5, 0, 5};
    struct jitscope_profile_opts opts = {.size = sizeof opts,
                                         .name = "sign",
                                         .hash = 7,
                                         .counters = counts,
                                         .counter_count = 3,
                                         .file = "sign.x",
                                         .regions = branchy,
                                         .region_count = 3};
    struct jitscope_profile *profile;
    int error = jitscope_profile_get(scope, &opts, &profile);
    opts.name = "unused";
    opts.counters = NULL;
    opts.regions = unused;
    opts.region_count = 1;
    return error ? error : jitscope_profile_get(scope, &opts, &profile);
}

/* Children run at once. Each runs the sample twice, with a flush between. */
static int run_children(long count)
{
    for (long i = 0; i < count; i++)
        if (fork() == 0)
            exit(profiles_run_sample(scope) || jitscope_flush(scope) || profiles_run_sample(scope));
    int failures = 0;
    for (int status; wait(&status) > 0;)
        failures += status != 0;
    return failures;
}

/* The child counts, and makes no call that tells the library that it is one. */
static int run_quiet_child(void)
{
    uint64_t *counters = jitscope_profile_counters(profiles_get(scope, "main"));
    int status = 1;
    if (fork() == 0) {
        counters[1] += 100;
        exit(counters[1] != 107);
    }
    wait(&status);
    return status;
}

static int run_with_value(const char *word, const char *value)
{
    static uint32_t functions;
    if (strcmp(word, "function") == 0)
        return add_function(value, ++functions);
    if (strcmp(word, "children") == 0)
        return run_children(strtol(value, NULL, 10));
    if (strcmp(word, "load") == 0)
        return jitscope_profiles_load(scope, value);
    if (strcmp(word, "cd") == 0)
        return chdir(value);
    rlim_t limit = strtoul(value, NULL, 10);
    return strcmp(word, "limit") == 0 ? setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit, limit}) : 1;
}

static int run(char *word)
{
    char *equals = strchr(word, '=');
    if (equals) {
        *equals = '\0';
        return run_with_value(word, equals + 1);
    }
    if (strcmp(word, "sample") == 0)
        return profiles_run_sample(scope);
    if (strcmp(word, "covered") == 0)
        return add_covered();
    if (strcmp(word, "quiet-child") == 0)
        return run_quiet_child();
    if (strcmp(word, "flush") == 0)
        return jitscope_flush(scope);
    return strcmp(word, "close") == 0 ? jitscope_close(scope) : 1;
}

int main(int count, char **words)
{
    printf("%d\n", (int)getpid());
    fflush(stdout);
    int error = jitscope_open(NULL, &scope);
    for (int i = 1; error == 0 && i < count; i++)
        error = run(words[i]);
    return error != 0;
}
