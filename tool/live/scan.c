/* The host may be rewriting or freeing any record. So a record counts only if its checksum, which
 * covers its address and the scope's salt, holds for the copy that we made. */
#include "live/scan.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/number_map.h"
#include "model/code_sort.h"

enum {
    PAGE_BYTES = 4096,
    USUAL_RECORD_BYTES = 512,
    SLAB_BYTES = 65536, /* a larger slab has one slot */
    LARGEST_RECORD = 1 << 29,
    MOST_SLABS = 1 << 22,
    ROWS_AT_ONCE = 256,
    MOST_OVERLAP = 1 << 26, /* stale rows overlap a little; damaged ones could do so endlessly */
    TABLE_TRIES = 32
};

struct slab {
    uint64_t address;
    uint32_t slot_size, used;
};

typedef VEC(struct slab) slab_list;

struct walk {
    struct live_scope *scope;
    struct live_scan *scan;
    uint64_t functions;        /* found live */
    uint64_t unsound;          /* slots that claim to hold a record */
    bool overlaps;             /* the current slab shares memory with another */
    struct number_map visited; /* the addresses of records in such slabs */
};

static void *buffer_for(struct live_scope *scope, size_t size)
{
    vec_reserve(&scope->buffer, size / sizeof *scope->buffer.items + 1);
    return scope->buffer.items;
}

static uint64_t size_of(const struct jscope_record *record)
{
    return jscope_record_size(record->label_length, record->payload_size);
}

static bool payload_is_sound(const struct jscope_record *record)
{
    const char *payload = jscope_record_payload(record);
    size_t size = record->payload_size, extra = sizeof(struct jscope_record_extra);
    if (record->type == JSCOPE_RECORD_SOURCE || record->type == JSCOPE_RECORD_IMAGE)
        return size > 0 && payload[size - 1] == '\0';
    if (record->type != JSCOPE_RECORD_CODE || size == 0)
        return record->type == JSCOPE_RECORD_CODE;
    return size > extra &&
           jscope_detail_valid(jscope_record_detail(record), size - extra, record->length);
}

/* A checksum does not stop a host that lies, so the contents are checked too. */
static bool is_sound(const struct live_scope *scope, const struct jscope_record *record,
                     uint64_t address, size_t capacity)
{
    return size_of(record) <= capacity &&
           record->check == jscope_record_check(record, address, scope->header.salt) &&
           record->length > 0 && record->start + (record->length - 1) >= record->start &&
           strnlen(jscope_record_label(record), (size_t)record->label_length + 1) ==
               record->label_length &&
           payload_is_sound(record);
}

/* Reads a record's header, and what is likely to be its body if that cannot make the read fail. */
static struct jscope_record *read_start(struct live_scope *scope, uint64_t address, size_t *size)
{
    *size = PAGE_BYTES - address % PAGE_BYTES;
    if (*size > USUAL_RECORD_BYTES)
        *size = USUAL_RECORD_BYTES;
    if (*size < sizeof(struct jscope_record))
        *size = sizeof(struct jscope_record);
    struct jscope_record *record = buffer_for(scope, *size);
    return live_fetch(scope->host, address, record, *size) ? record : NULL;
}

static const struct jscope_record *read_rest(struct live_scope *scope, uint64_t address,
                                             size_t have)
{
    uint64_t size = size_of(buffer_for(scope, have));
    char last;
    if (size > LARGEST_RECORD ||
        (size > SLAB_BYTES && !live_fetch(scope->host, address + size - 1, &last, 1)))
        return NULL;
    struct jscope_record *record = buffer_for(scope, size);
    if (size > have && !live_fetch(scope->host, address + have, (char *)record + have, size - have))
        return NULL;
    return is_sound(scope, record, address, size) ? record : NULL;
}

const struct jscope_record *live_read_record(struct live_scope *scope, uint64_t address,
                                             uint64_t added)
{
    size_t have;
    const struct jscope_record *record = read_start(scope, address, &have);
    return record && record->added == added ? read_rest(scope, address, have) : NULL;
}

/* Keeps the rows that are in use and possible. */
static void read_rows(struct live_scope *scope, slab_list *slabs)
{
    struct jscope_live_slab rows[ROWS_AT_ONCE];
    uint64_t count = scope->header.slab_count;
    slabs->count = 0;
    for (uint64_t done = 0; done < count && done < MOST_SLABS; done += ROWS_AT_ONCE) {
        size_t some = count - done < ROWS_AT_ONCE ? count - done : ROWS_AT_ONCE;
        if (!live_fetch(scope->host, scope->header.slabs + done * sizeof *rows, rows,
                        some * sizeof *rows))
            return;
        for (size_t i = 0; i < some; i++) {
            struct slab slab = {rows[i].slots, rows[i].slot_size, rows[i].used};
            uint64_t most = slab.used == 1 ? LARGEST_RECORD : SLAB_BYTES;
            if (slab.address && slab.used && slab.slot_size > sizeof(struct jscope_record) &&
                slab.slot_size % 8 == 0 && (uint64_t)slab.slot_size * slab.used <= most)
                *vec_push(slabs) = slab;
        }
    }
}

/* The table moves as it grows, and its old place is freed. */
static void read_table(struct live_scope *scope, slab_list *slabs)
{
    for (int try = 0; try < TABLE_TRIES; try++) {
        uint64_t table = scope->header.slabs;
        read_rows(scope, slabs);
        if (!live_scope_refresh(scope) || scope->header.slabs == table)
            return;
    }
}

static void take_record(struct walk *walk, const struct jscope_record *record, uint64_t address)
{
    uint64_t until = record->until, moment = walk->scan->time;
    if (record->added > moment)
        return; /* the ring has it */
    if (walk->overlaps && number_map_set(&walk->visited, address, 1))
        return;
    if (until < record->added ||
        (until > moment && !live_time_is_plausible(walk->scope->host, until))) {
        walk->unsound++;
        return;
    }
    bool was_live = until == record->added || until > moment;
    walk->functions += was_live && record->type == JSCOPE_RECORD_CODE;
    walk->scan->visit(walk->scan, record, address, was_live ? 0 : until);
}

static void walk_large_slot(struct walk *walk, const struct slab *slab)
{
    size_t have;
    const struct jscope_record *record = read_start(walk->scope, slab->address, &have);
    if (record && record->check == 0)
        return;
    if (record && size_of(record) <= slab->slot_size &&
        (record = read_rest(walk->scope, slab->address, have)))
        take_record(walk, record, slab->address);
    else
        walk->unsound++;
}

static void walk_slab(struct walk *walk, const struct slab *slab)
{
    size_t size = (size_t)slab->slot_size * slab->used;
    if (size > SLAB_BYTES) {
        walk_large_slot(walk, slab);
        return;
    }
    char *slots = buffer_for(walk->scope, size);
    if (!live_fetch(walk->scope->host, slab->address, slots, size)) {
        walk->unsound++;
        return;
    }
    for (size_t at = 0; at < size; at += slab->slot_size) {
        const struct jscope_record *record = (const void *)(slots + at);
        if (record->check == 0)
            continue;
        if (is_sound(walk->scope, record, slab->address + at, slab->slot_size))
            take_record(walk, record, slab->address + at);
        else
            walk->unsound++;
    }
}

/* Rows overlap if a slab was freed while we read the table and its memory was taken again at once,
 * or if the table is damaged. Each record is still visited only once. */
static void walk_slabs(struct walk *walk, const slab_list *slabs)
{
    struct code_key *order = xcalloc(slabs->count + 1, sizeof *order);
    for (size_t i = 0; i < slabs->count; i++)
        order[i] = (struct code_key){slabs->items[i].address, i};
    code_sort(order, slabs->count);
    uint64_t end = 0, overlap = 0;
    for (size_t i = 0; i < slabs->count; i++) {
        const struct slab *slab = &slabs->items[order[i].number];
        uint64_t size = (uint64_t)slab->slot_size * slab->used;
        if (slab->address < end && overlap > MOST_OVERLAP)
            continue;
        overlap += slab->address < end ? size : 0;
        walk->overlaps = slab->address < end ||
                         (i + 1 < slabs->count &&
                          slabs->items[order[i + 1].number].address - slab->address < size);
        end = slab->address + size > end ? slab->address + size : end;
        walk_slab(walk, slab);
    }
    number_map_free(&walk->visited);
    free(order);
}

static uint64_t claimed_functions(const struct jscope_live_scope *header)
{
    uint64_t count = 0;
    for (size_t i = 0; i < COUNT_OF(header->tiers); i++)
        count += header->tiers[i].functions;
    return count;
}

/* The moment is that of the last change. Were its place in the ring taken by a newer one before we
 * read it, that one would serve as well. */
static void choose_moment(struct live_scope *scope, struct live_scan *scan)
{
    struct jscope_live_change last = {0};
    scan->changes = scope->header.changes;
    scan->time = 0;
    if (scan->changes == 0)
        return;
    uint64_t place = scope->header.ring + (scan->changes - 1) % JSCOPE_LIVE_RING * sizeof last;
    if (live_fetch(scope->host, place, &last, sizeof last) &&
        live_time_is_plausible(scope->host, last.time)) {
        scan->time = last.time;
        return;
    }
    scan->time = live_host_now(scope->host);
    live_tell_damage(scope, "its ring of changes cannot be read");
}

/* Each change during the scan explains one missing function, and so does one that is under way. */
static void account(struct walk *walk, struct live_scope *scope, uint64_t claimed)
{
    uint64_t changes = scope->header.changes - walk->scan->changes;
    uint64_t missing = claimed > walk->functions ? claimed - walk->functions : 0;
    if (missing > changes && missing - changes > (walk->unsound ? 0 : 1)) {
        char what[96];
        snprintf(what, sizeof what, "%" PRIu64 " of its %" PRIu64 " functions cannot be read",
                 missing, claimed);
        live_tell_damage(scope, what);
    } else if (missing > 1) {
        walk->scan->missed = missing;
    }
}

bool live_scan(struct live_scope *scope, struct live_scan *scan)
{
    if (!live_scope_refresh(scope))
        return false;
    uint64_t claimed = claimed_functions(&scope->header);
    choose_moment(scope, scan);

    /* The header is read again, since the table must be no older than the moment. */
    slab_list slabs = {0};
    struct walk walk = {.scope = scope, .scan = scan};
    if (live_scope_refresh(scope))
        read_table(scope, &slabs);
    walk_slabs(&walk, &slabs);
    free(slabs.items);
    if (live_scope_refresh(scope))
        account(&walk, scope, claimed);
    return !scope->closed;
}
