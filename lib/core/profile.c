#include "core/profile.h"

void jscope_profiles_change(struct jitscope *scope, const struct jscope_change *change)
{
    (void)scope, (void)change;
}

void jscope_profiles_forked(struct jitscope *scope)
{
    (void)scope;
}

void jscope_profiles_free(struct jitscope *scope)
{
    (void)scope;
}
