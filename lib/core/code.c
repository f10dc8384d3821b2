/* Adding, patching, moving and removing code. */
#include <errno.h>
#include <inttypes.h>

#include "base/sized.h"
#include "core/describe.h"
#include "core/event.h"
#include "core/output.h"
#include "format/jitdump.h"

static void code_count(struct jitscope *scope, enum jscope_live_total total)
{
    jscope_word_add(&scope->live.totals[total], 1);
}

static void code_remove(struct jitscope *scope, struct jscope_record *record)
{
    if (JITSCOPE_WITH_PIECES && scope->pieces.newest) {
        for (struct jscope_record *piece; (piece = jscope_pieces_next(&scope->pieces, record));)
            code_remove(scope, piece);
        jscope_pieces_replace(&scope->pieces, record, NULL);
    }
    jscope_registry_retire(&scope->registry, record);
    code_count(scope, JSCOPE_LIVE_REMOVALS);
    jscope_notify(scope, JITSCOPE_EVENT_REMOVE, record, NULL, NULL);
}

static inline void code_evict(struct jitscope *scope, uint64_t first, uint64_t last)
{
    struct jscope_record *record;
    while ((record = jscope_registry_touching(&scope->registry.code, first, last))) {
        code_remove(scope, record);
        if (record->start <= first)
            break;
    }
}

/* `function` is the first record of the function that the entry is a piece of, or NULL. */
static int code_add_entry(struct jitscope *scope, const struct jscope_entry *entry, void *function)
{
    struct jscope_registry *registry = &scope->registry;
    /* Remove the old entries even if the new one cannot be stored: an unnamed address is better
     * than a wrong name. */
    code_evict(scope, entry->start, entry->start + entry->length - 1);
    struct jscope_record *record = jscope_registry_reserve(
        registry, JSCOPE_RECORD_CODE, entry->label, entry->label_length, entry->payload.size);
    if (!record && entry->payload.size)
        record = jscope_registry_reserve(registry, JSCOPE_RECORD_CODE, entry->label,
                                         entry->label_length, 0);
    if (!record) {
        code_count(scope, JSCOPE_LIVE_DROPPED);
        return -ENOMEM;
    }
    record->start = entry->start;
    record->length = entry->length;
    record->tier = (uint16_t)entry->tier;
    if (entry->label_is_cut)
        jscope_entry_mark_cut(jscope_record_label(record), record->label_length);
    if (record->payload_size)
        memcpy(jscope_record_payload(record), entry->payload.data, entry->payload.size);
    jscope_registry_publish(registry, record);
    code_count(scope, JSCOPE_LIVE_ADDS);
    jscope_notify(scope, JITSCOPE_EVENT_ADD, record, NULL, entry->bytes);
    struct jscope_record *first = function;
    bool is_piece = first && jscope_word_get(&first->until) == first->added; /* not just evicted */
    if (JITSCOPE_WITH_PIECES && is_piece && jscope_pieces_join(&scope->pieces, first, record) != 0)
        return -ENOBUFS;
    return record->payload_size == entry->payload.size ? 0 : -ENOBUFS;
}

static int code_check_range(struct jitscope *scope, const char *name, uint64_t start,
                            uint64_t length)
{
    if (length > 0 && length <= JITSCOPE_MAX_LENGTH && start + (length - 1) >= start)
        return 0;
    return jscope_complain(&scope->log, -EINVAL,
                           "'%.200s' is not reported: %" PRIu64 " bytes at 0x%" PRIx64
                           " are empty, over 4 GiB, or past the end of memory",
                           name ? name : "", length, start);
}

static int code_begin(struct jitscope *scope)
{
    int error = jscope_lock_quickly(&scope->lock);
    if (error)
        return error;
    if (scope->generation != jscope_os_generation())
        jscope_outputs_reopen(scope);
    jscope_registry_read_clock(&scope->registry);
    return 0;
}

int jitscope_add(struct jitscope *scope, const void *code, size_t length, const char *name)
{
    if (!scope)
        return 0;
    struct jscope_entry entry = {
        .start = (uintptr_t)code, .length = (uint32_t)length, .bytes = code};
    jscope_entry_name(&entry, name);
    int error = code_begin(scope);
    if (error)
        return error;
    error = code_check_range(scope, name, entry.start, length);
    return jscope_commit(scope, error ? error : code_add_entry(scope, &entry, NULL));
}

static int code_read(struct jitscope *scope, struct jitscope_code *code, const void *theirs)
{
    const uint32_t flags = JITSCOPE_CODE_UNTRUSTED | JITSCOPE_CODE_RANGES_AS_IR;
    int error = jscope_struct_read(code, sizeof *code, theirs);
    if (error == 0 && ((code->flags & ~flags) || code->kind > JITSCOPE_KIND_WASM || code->reserved))
        error = -EINVAL;
    if (error)
        return jscope_complain(&scope->log, error,
                               "a jitscope_code has a bad size, flag or kind; zero it, and set its "
                               "size to its sizeof");
    return code_check_range(scope, code->name, code->start, code->length);
}

/* Gives a piece the identity of its function, and gives that function's first record, or NULL. */
static struct jscope_record *code_inherit(struct jitscope *scope, struct jitscope_code *code)
{
    struct jscope_record *first =
        jscope_registry_touching(&scope->registry.code, code->part_of, code->part_of);
    if (!first)
        return NULL;
    struct jitscope_record view;
    if (JITSCOPE_WITH_PIECES)
        first = jscope_pieces_first(&scope->pieces, first);
    jscope_record_view(first, &view);
    code->name = view.name;
    code->tier = view.tier;
    code->file = view.file;
    code->line = view.line;
    code->column = view.column;
    code->kind = view.kind;
    return first;
}

static int code_add_described(struct jitscope *scope, const void *theirs)
{
    struct jitscope_code code;
    struct jscope_reason reason;
    int error = code_read(scope, &code, theirs);
    if (error)
        return error;
    struct jscope_record *function = code.part_of ? code_inherit(scope, &code) : NULL;
    error = jscope_describe(scope, &code, code_add_entry, function, &reason);
    if (error == 0 && code.part_of && !function)
        return jscope_complain(&scope->log, -ENOENT,
                               "'%.200s' is reported as a function of its own: its part_of, "
                               "0x%" PRIx64 ", is in no code; report the function first",
                               code.name ? code.name : "", code.part_of);
    if (error == -EBADMSG || error == -ENOBUFS)
        jscope_complain(&scope->log, error, "'%.200s' is reported with less detail: %s",
                        code.name ? code.name : "", reason.text);
    return error;
}

/* The first item's size is the distance between items. Unless a release had that size it may be
 * junk, so an item is believed only if it is mapped and has that size too. */
static bool code_is_in_batch(const struct jitscope_code *first, uint64_t address)
{
    uint32_t size;
    return first->size == sizeof *first || first->size == offsetof(struct jitscope_code, part_of) ||
           (jscope_struct_size_is_sane(first->size) &&
            jscope_os_read_memory(&size, address, sizeof size) && size == first->size &&
            jscope_os_read_memory(&size, address + size - sizeof size, sizeof size));
}

int jitscope_add_batch(struct jitscope *scope, const struct jitscope_code *codes, size_t count)
{
    if (!scope || count == 0)
        return 0;
    int first_error = codes ? code_begin(scope) : -EINVAL;
    if (first_error)
        return first_error;
    for (size_t i = 0; i < count; i++) {
        uintptr_t item = (uintptr_t)codes + i * codes->size;
        if (i > 0 && !code_is_in_batch(codes, item)) {
            first_error = first_error ? first_error
                                      : jscope_complain(&scope->log, -EINVAL,
                                                        "a batch is cut short: set the size of "
                                                        "every item to its sizeof");
            break;
        }
        int error = code_add_described(scope, (const void *)item);
        first_error = first_error ? first_error : error;
    }
    jscope_describe_end(scope);
    return jscope_commit(scope, first_error);
}

int jitscope_add_code(struct jitscope *scope, const struct jitscope_code *code)
{
    return jitscope_add_batch(scope, code, 1);
}

/* Only the last entry has the spare space after it. */
static int code_measure_spare(struct jitscope *scope, const struct jscope_entry *entry, void *spare)
{
    struct jitscope_record record = {.start = entry->start, .length = entry->length};
    const struct jscope_record_extra *extra = entry->payload.data;
    if (extra)
        jscope_detail_view((const void *)(extra + 1), &record);
    *(uint32_t *)spare = jscope_jitdump_spare(&scope->heap, &record);
    return 0;
}

uint32_t jitscope_spare(struct jitscope *scope, const struct jitscope_code *code)
{
    struct jitscope_code ours;
    struct jscope_reason reason;
    uint32_t spare = 0;
    if (!JITSCOPE_WITH_FRAMES || !(jitscope_wants(scope) & JITSCOPE_FRAMES) ||
        jscope_lock(&scope->lock) != 0)
        return 0;
    if (code_read(scope, &ours, code) == 0)
        jscope_describe(scope, &ours, code_measure_spare, &spare, &reason);
    jscope_describe_end(scope);
    jscope_unlock(&scope->lock, 0);
    return spare;
}

int jitscope_remove(struct jitscope *scope, const void *start, size_t length)
{
    if (!scope)
        return 0;
    int error = code_begin(scope);
    if (error)
        return error;
    uint64_t first = (uintptr_t)start, last = first + (length ? length - 1 : 0);
    code_evict(scope, first, last < first ? UINT64_MAX : last);
    return jscope_commit(scope, 0);
}

/* Tells of the bytes from `first` to `last` that lie in the record. */
static void code_patch_record(struct jitscope *scope, const struct jscope_record *record,
                              uint64_t first, uint64_t last)
{
    uint64_t offset = first > record->start ? first - record->start : 0;
    uint64_t end =
        last - record->start < record->length ? last - record->start + 1 : record->length;
    struct jscope_patch patch = {record, (uint32_t)offset, (uint32_t)(end - offset),
                                 ++scope->registry.time};
    jscope_outputs_patch(scope, &patch);
    if (!scope->patches)
        return;
    uint64_t count = jscope_word_get(&scope->patches->count);
    struct jscope_live_patch *row = &scope->patches->ring[count % JSCOPE_LIVE_PATCH_RING];
    jscope_word_set(&row->record, (uintptr_t)record);
    jscope_word_set(&row->time, patch.time);
    jscope_word_set(&row->range, (uint64_t)patch.length << 32 | patch.offset);
    jscope_word_set(&scope->patches->count, count + 1);
}

static int code_publish_patches(struct jitscope *scope)
{
    scope->patches = jscope_alloc_zeroed(&scope->heap, sizeof *scope->patches);
    if (!scope->patches)
        return -ENOMEM;
    scope->patches->version = JSCOPE_LIVE_PATCHES_VERSION;
    jscope_word_set(&scope->annex.patches, (uintptr_t)scope->patches);
    return 0;
}

int jitscope_patch(struct jitscope *scope, const void *start, size_t length)
{
    if (!JITSCOPE_WITH_PATCHES || !scope || length == 0)
        return 0;
    int error = code_begin(scope);
    if (error)
        return error;
    if (!scope->patches)
        error = code_publish_patches(scope);
    uint64_t first = (uintptr_t)start, last = first + (length - 1);
    const struct jscope_record *record;
    for (last = last < first ? UINT64_MAX : last;
         (record = jscope_registry_touching(&scope->registry.code, first, last));
         last = record->start - 1) {
        code_patch_record(scope, record, first, last);
        if (record->start <= first)
            break;
    }
    return jscope_commit(scope, error);
}

struct code_move {
    uint64_t first, last; /* of the old range */
    uint64_t distance;    /* modulo 2^64 */
};

static bool code_is_inside(const struct code_move *move, const struct jscope_record *record)
{
    return record->start >= move->first && record->start + (record->length - 1) <= move->last;
}

/* Removes what the copy has overwritten, apart from the entries that are about to move. */
static void code_clear_target(struct jitscope *scope, const struct code_move *move)
{
    uint64_t first = move->first + move->distance, last = move->last + move->distance;
    struct jscope_record *record;
    while ((record = jscope_registry_touching(&scope->registry.code, first, last))) {
        if (!code_is_inside(move, record))
            code_remove(scope, record);
        if (record->start <= first)
            break;
        last = record->start - 1;
    }
}

/* Readers may hold the old record, so a move makes a new one. */
static int code_move_record(struct jitscope *scope, const struct code_move *move,
                            struct jscope_record *old)
{
    struct jscope_record *record =
        jscope_registry_reserve(&scope->registry, JSCOPE_RECORD_CODE, jscope_record_label(old),
                                old->label_length, old->payload_size);
    if (!record) {
        code_remove(scope, old);
        code_count(scope, JSCOPE_LIVE_DROPPED);
        return -ENOMEM;
    }
    record->start = old->start + move->distance;
    record->length = old->length;
    record->tier = old->tier;
    if (old->payload_size) {
        struct jscope_record_extra *extra = jscope_record_payload(record);
        uint64_t space = move->last - (old->start + (old->length - 1));
        memcpy(extra, jscope_record_payload(old), old->payload_size);
        extra->bytes = extra->bytes ? extra->bytes + move->distance : 0;
        extra->spare = extra->spare < space ? extra->spare : (uint32_t)space;
    }
    if (JITSCOPE_WITH_PIECES && scope->pieces.newest)
        jscope_pieces_replace(&scope->pieces, old, record);
    jscope_registry_retire(&scope->registry, old);
    jscope_registry_publish(&scope->registry, record);
    code_count(scope, JSCOPE_LIVE_MOVES);
    jscope_notify(scope, JITSCOPE_EVENT_MOVE, record, old, NULL);
    return 0;
}

/* In the order of memmove, so that no entry lands on one that has yet to leave. */
static int code_move_range(struct jitscope *scope, const struct code_move *move)
{
    struct jscope_index *index = &scope->registry.code;
    bool downwards = move->first + move->distance < move->first;
    uint64_t at = downwards ? move->first : move->last;
    int result = 0;
    code_clear_target(scope, move);
    for (;;) {
        struct jscope_record *record =
            downwards ? jscope_index_ceiling(index, at) : jscope_index_floor(index, at);
        if (!record || record->start < move->first || record->start > move->last)
            return result;
        uint64_t start = record->start;
        if (code_is_inside(move, record) && code_move_record(scope, move, record) != 0)
            result = -ENOMEM;
        jscope_registry_collect(&scope->registry); /* or a large move would double the memory */
        if (start == (downwards ? move->last : move->first))
            return result;
        at = downwards ? start + 1 : start - 1;
    }
}

int jitscope_move(struct jitscope *scope, const void *from, const void *to, size_t length)
{
    if (!scope)
        return 0;
    int error = code_begin(scope);
    if (error)
        return error;
    uint64_t first = (uintptr_t)from, target = (uintptr_t)to, size = length;
    if (size == 0) {
        const struct jscope_record *record = jscope_index_floor(&scope->registry.code, first);
        size = record && record->start == first ? record->length : 0;
    }
    struct code_move move = {first, first + (size - 1), target - first};
    if (size > 0 && (move.last < first || target + (size - 1) < target))
        error = jscope_complain(&scope->log, -EINVAL, "a move runs past the end of memory");
    else if (size > 0 && move.distance != 0)
        error = code_move_range(scope, &move);
    return jscope_commit(scope, error);
}
