#include "live/scope.h"

#include <string.h>

#include "base/message.h"

bool live_time_is_plausible(const struct live_host *host, uint64_t time)
{
    return time > 0 && time < live_host_now(host) + LIVE_SECOND;
}

bool live_read_header(struct live_host *host, uint64_t address, struct jscope_live_scope *header)
{
    if (!live_fetch(host, address, header, sizeof *header) || header->magic != JSCOPE_LIVE_MAGIC)
        return false;
    header->name[sizeof header->name - 1] = '\0';
    for (size_t i = 0; i < COUNT_OF(header->tiers); i++)
        header->tiers[i].name[JITSCOPE_MAX_TIER_NAME] = '\0';
    return true;
}

bool live_scope_refresh(struct live_scope *scope)
{
    struct jscope_live_scope header;
    if (scope->closed || !live_read_header(scope->host, scope->address, &header) ||
        header.salt != scope->header.salt)
        scope->closed = true;
    else
        memcpy(&scope->header, &header, sizeof header);
    return !scope->closed;
}

void live_tell_damage(struct live_scope *scope, const char *what)
{
    if (scope->told_damage || !live_scope_refresh(scope))
        return;
    scope->told_damage = true;
    message_warn("the scope '%s' of process %d is damaged: %s. Only what passes its checksum is "
                 "used; look for a stray write in that program",
                 scope->name, scope->host->pid, what);
}
