#include "live/patches.h"

#include "base/message.h"

/* The ring's address, or 0 if the scope has had no patch or its library is older. */
static uint64_t find_ring(struct live_scope *scope)
{
    struct jscope_live_annex annex;
    bool is_there = live_fetch(scope->host, scope->address + sizeof(struct jscope_live_scope),
                               &annex, sizeof annex) &&
                    annex.mark == jscope_live_annex_mark(scope->header.salt);
    return is_there ? annex.patches : 0;
}

static bool read_count(struct live_scope *scope, uint64_t ring, uint64_t *count)
{
    uint64_t head[2];
    if (!live_fetch(scope->host, ring, head, sizeof head) || head[0] != JSCOPE_LIVE_PATCHES_VERSION)
        return false;
    *count = head[1];
    return true;
}

static bool read_rows(struct live_patches *patches, struct live_scope *scope, uint64_t ring,
                      uint64_t count)
{
    const size_t size = sizeof *patches->rows.items;
    uint64_t rows = ring + offsetof(struct jscope_live_patches, ring), now = 0;
    size_t first = patches->count % JSCOPE_LIVE_PATCH_RING, left = JSCOPE_LIVE_PATCH_RING - first;
    size_t before_end = count < left ? count : left;
    vec_reserve(&patches->rows, count);
    struct jscope_live_patch *into = patches->rows.items;
    /* The host writes a row before it counts it, so a full ring is already too late. */
    return live_fetch(scope->host, rows + first * size, into, before_end * size) &&
           (count == before_end ||
            live_fetch(scope->host, rows, into + before_end, (count - before_end) * size)) &&
           read_count(scope, ring, &now) && now - patches->count < JSCOPE_LIVE_PATCH_RING;
}

void live_patches_read(struct live_patches *patches, struct live_scope *scope)
{
    uint64_t ring = find_ring(scope), count = 0;
    bool had_looked = patches->has_looked;
    patches->has_looked = true;
    patches->rows.count = 0;
    if (!ring || !read_count(scope, ring, &count))
        return;
    uint64_t news = had_looked ? count - patches->count : 0;
    if (news == 0 || (news < JSCOPE_LIVE_PATCH_RING && read_rows(patches, scope, ring, news))) {
        patches->rows.count = news;
    } else if (!patches->told_lost && live_scope_refresh(scope)) {
        patches->told_lost = true;
        message_note("missed some patches in the scope '%s' of process %d, so `annotate` may show "
                     "older instructions; start it with JITSCOPE=jitdump to have them all",
                     scope->name, scope->host->pid);
    }
    patches->count = count;
}
