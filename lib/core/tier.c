#include "core/tier.h"

#include <errno.h>

struct jscope_opcodes {
    size_t size; /* of this block, whose texts follow the names */
    size_t count;
    const char *names[];
};

int jscope_tier_find(struct jitscope *scope, const char *name, struct jscope_reason *reason)
{
    if (!name || !*name)
        return 0;
    int count = (int)jscope_word_get(&scope->live.tier_count);
    for (int i = 1; i < count; i++)
        if (strcmp(scope->live.tiers[i].name, name) == 0)
            return i;
    if (strlen(name) > JITSCOPE_MAX_TIER_NAME || count > (int)JITSCOPE_MAX_TIERS)
        return jscope_reason_set(reason, -ENOBUFS,
                                 "cannot add the tier '%.80s': a scope holds %u tiers, with names "
                                 "of up to %u bytes",
                                 name, JITSCOPE_MAX_TIERS, JITSCOPE_MAX_TIER_NAME);
    memcpy(scope->live.tiers[count].name, name, strlen(name) + 1);
    jscope_word_add(&scope->live.tier_count, 1);
    return count;
}

const char *jscope_tier_opcode(const struct jitscope *scope, uint32_t tier, uint32_t opcode)
{
    const struct jscope_opcodes *opcodes = scope->opcodes[tier];
    return opcodes && opcode < opcodes->count ? opcodes->names[opcode] : NULL;
}

static void tier_set_opcodes(struct jitscope *scope, size_t tier, struct jscope_opcodes *opcodes)
{
    if (scope->opcodes[tier])
        jscope_free(&scope->heap, scope->opcodes[tier], scope->opcodes[tier]->size);
    scope->opcodes[tier] = opcodes;
}

void jscope_tiers_free(struct jitscope *scope)
{
    for (size_t i = 0; i <= JITSCOPE_MAX_TIERS; i++)
        tier_set_opcodes(scope, i, NULL);
}

static int tier_add_opcodes(struct jitscope *scope, const char *name, const char *const *names,
                            size_t count)
{
    struct jscope_reason reason;
    int tier = jscope_tier_find(scope, name, &reason);
    if (tier < 0)
        return jscope_complain(&scope->log, tier, "%s", reason.text);
    size_t text_size = 0;
    for (size_t i = 0; i < count && count <= JITSCOPE_MAX_NOTES && text_size <= JITSCOPE_MAX_TEXT;
         i++)
        text_size += names[i] ? strlen(names[i]) + 1 : 0;
    if (count > JITSCOPE_MAX_NOTES || text_size > JITSCOPE_MAX_TEXT)
        return jscope_complain(&scope->log, -E2BIG,
                               "the opcodes of '%.80s' are not kept: there are more than "
                               "JITSCOPE_MAX_NOTES, or their text is over 64 MiB",
                               name ? name : "");
    size_t size = sizeof(struct jscope_opcodes) + count * sizeof *names + text_size;
    struct jscope_opcodes *opcodes = jscope_alloc(&scope->heap, size);
    if (!opcodes)
        return -ENOMEM;
    opcodes->size = size;
    opcodes->count = count;
    char *text = (char *)&opcodes->names[count];
    for (size_t i = 0; i < count; i++) {
        size_t name_size = names[i] ? strlen(names[i]) + 1 : 0;
        opcodes->names[i] = name_size ? memcpy(text, names[i], name_size) : NULL;
        text += name_size;
    }
    tier_set_opcodes(scope, (size_t)tier, opcodes);
    return 0;
}

int jitscope_add_opcodes(struct jitscope *scope, const char *tier, const char *const *names,
                         size_t count)
{
    if (!JITSCOPE_WITH_NOTES || !scope)
        return 0;
    int error = names || count == 0 ? jscope_lock(&scope->lock) : -EINVAL;
    return error ? error : jscope_unlock(&scope->lock, tier_add_opcodes(scope, tier, names, count));
}
