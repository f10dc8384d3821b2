#include "runtime/guest/host.h"

#include "base/hash.h"
#include "base/map.h"

enum {
    MOST_SCOPES = 256,
    MOST_PROBES = 128
};

/* Gives the next scope, or 0. */
static uint64_t search_scope(const struct memory *memory, uint64_t address, live_addresses *guests)
{
    struct {
        struct jscope_live_scope scope;
        struct jscope_live_annex annex;
    } copy = {0};
    /* In a 1.0 host, the scope may be the last thing in its mapping. */
    if ((!memory_read(memory, address, &copy, sizeof copy) &&
         !memory_read(memory, address, &copy.scope, sizeof copy.scope)) ||
        copy.scope.magic != JSCOPE_LIVE_MAGIC)
        return 0;
    if (copy.annex.mark == jscope_live_annex_mark(copy.scope.salt) && copy.annex.guest)
        *vec_push(guests) = copy.annex.guest;
    return copy.scope.next_scope;
}

void guest_find_all(const struct memory *memory, const live_addresses *anchors,
                    live_addresses *guests)
{
    size_t scopes = 0;
    guests->count = 0;
    for (size_t i = 0; i < anchors->count; i++) {
        struct jscope_live_root root;
        uint64_t address = memory_number(memory, anchors->items[i], sizeof address);
        if (!address || !memory_read(memory, address, &root, sizeof root) ||
            root.magic != JSCOPE_LIVE_MAGIC || root.version != JSCOPE_LIVE_VERSION)
            continue;
        for (address = root.first_scope; address && scopes < MOST_SCOPES; scopes++)
            address = search_scope(memory, address, guests);
    }
}

bool guest_read(const struct memory *memory, uint64_t address, struct jscope_live_guest *guest)
{
    return memory_read(memory, address, guest, sizeof *guest) &&
           guest->version == JSCOPE_GUEST_VERSION &&
           guest->check ==
               jscope_hash(JSCOPE_GUEST_VERSION, &guest->declared, sizeof guest->declared) &&
           !jscope_guest_fault(&guest->declared);
}

uint64_t guest_table_get(const struct memory *memory, const struct jscope_live_table *table,
                         uint64_t key)
{
    uint64_t slots = jscope_word_get(&table->slots), mask = jscope_word_get(&table->mask);
    for (uint64_t i = 0; slots && i < MOST_PROBES; i++) {
        struct {
            uint64_t key, value;
        } slot;
        uint64_t index = (jscope_map_hash(key) + i) & mask;
        if (!memory_read(memory, slots + index * sizeof slot, &slot, sizeof slot) || !slot.value)
            break;
        if (slot.key == key)
            return slot.value;
    }
    return 0;
}
