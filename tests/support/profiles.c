#include "support/profiles.h"

#include <errno.h>

struct jitscope_profile *profiles_get(struct jitscope *scope, const char *name)
{
    struct jitscope_profile_opts opts = {.size = sizeof opts,
                                         .hash = 1,
                                         .name = name,
                                         .counter_count = 2,
                                         .call_sites = 1,
                                         .value_sites = 1};
    struct jitscope_profile *profile;
    jitscope_profile_get(scope, &opts, &profile);
    return profile;
}

struct jitscope_profile *profiles_compile(struct jitscope *scope, const char *name,
                                          uintptr_t number)
{
    struct jitscope_profile *profile = profiles_get(scope, name);
    if (jitscope_add(scope, profiles_code(number), 0x100, name) != 0 ||
        jitscope_profile_bind(profile, profiles_code(number)) != 0)
        return NULL;
    return profile;
}

void profiles_record(struct jitscope_profile *profile, enum jitscope_site_kind kind, uint64_t value,
                     unsigned times)
{
    for (; times > 0; times--)
        jitscope_site_record(jitscope_profile_site(profile, kind, 0), value);
}

int profiles_run_sample(struct jitscope *scope)
{
    struct jitscope_profile *entry = profiles_compile(scope, "main", 0);
    struct jitscope_profile *foo = profiles_compile(scope, "foo", 1);
    if (!entry || !foo)
        return -ENOMEM;
    profiles_record(entry, JITSCOPE_SITE_CALL, (uintptr_t)profiles_code(1), 4);
    int error = jitscope_move(scope, profiles_code(1), profiles_code(2), 0);
    struct jitscope_profile *bar = profiles_compile(scope, "bar", 1);
    if (error || !bar)
        return -ENOMEM;
    profiles_record(entry, JITSCOPE_SITE_CALL, (uintptr_t)profiles_code(1), 3);
    profiles_record(entry, JITSCOPE_SITE_CALL, (uintptr_t)profiles_code(2), 3);
    profiles_record(entry, JITSCOPE_SITE_CALL, (uintptr_t)&profiles_run_sample, 2);
    profiles_record(entry, JITSCOPE_SITE_VALUE, 4096, 2);
    profiles_record(entry, JITSCOPE_SITE_VALUE, 8, 5);
    jitscope_profile_counters(entry)[0] += 3;
    jitscope_profile_counters(entry)[1] += 7;
    jitscope_profile_counters(foo)[0] += 7;
    jitscope_profile_counters(bar)[0] += 3;
    return 0;
}
