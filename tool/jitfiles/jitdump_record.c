/* Parses a dump's records, and tells them from damaged bytes. */
#include "base/number.h"
#include "jitfiles/jitdump_file.h"

enum {
    LOAD_SIZE = sizeof(struct jscope_jitdump_load),
    DEBUG_SIZE = sizeof(struct jscope_jitdump_debug),
    UNWINDING_SIZE = DUMP_PREFIX_SIZE + sizeof(struct jscope_jitdump_unwinding),
    SMALLEST_ENTRY = sizeof(struct jscope_jitdump_entry) + 1,
    MOST_PADDING = 16
};

#define NEAR_IN_TIME (UINT64_C(1) << 47) /* a day and a half of nanoseconds */

bool dump_record_at(const struct dump *dump, size_t offset, struct dump_record *record)
{
    size_t size = dump->input->size;
    if (offset > size || size - offset < DUMP_PREFIX_SIZE)
        return false;
    *record = (struct dump_record){offset, dump_u32(dump, offset), dump_u32(dump, offset + 4),
                                   dump_u64(dump, offset + 8)};
    return record->size >= DUMP_PREFIX_SIZE && record->size <= size - offset;
}

/* Reads a load as if the fields after its tid lay `shift` bytes late. */
static bool parse_shifted(const struct dump *dump, const struct dump_record *record, size_t shift,
                          struct dump_load *load)
{
    if (record->size <= LOAD_SIZE + shift)
        return false;
    size_t at = record->offset + shift, available = record->size - LOAD_SIZE - shift;
    const char *name = (const char *)dump->input->data + at + LOAD_SIZE;
    const char *end = memchr(name, 0, available <= INPUT_MAX_NAME ? available : INPUT_MAX_NAME + 1);
    if (!end)
        return false;
    *load = (struct dump_load){
        .pid = dump_u32(dump, record->offset + offsetof(struct jscope_jitdump_load, pid)),
        .vma = dump_u64(dump, at + offsetof(struct jscope_jitdump_load, vma)),
        .address = dump_u64(dump, at + offsetof(struct jscope_jitdump_load, address)),
        .length = dump_u64(dump, at + offsetof(struct jscope_jitdump_load, length)),
        .index = dump_u64(dump, at + offsetof(struct jscope_jitdump_load, index)),
        .name = name,
        .name_length = (size_t)(end - name),
        .shift = shift,
    };
    load->padding = available - load->name_length - 1;
    if (load->length <= load->padding) {
        load->bytes = (const uint8_t *)end + 1;
        load->padding -= load->length;
    }
    return true;
}

bool dump_parse_load(const struct dump *dump, const struct dump_record *record,
                     struct dump_load *load)
{
    bool parsed = parse_shifted(dump, record, 0, load);
    if (parsed && load->bytes && load->padding < MOST_PADDING)
        return true;
    /* A 64-bit tid takes 8 more bytes with its alignment, or 4 in a packed struct. */
    for (size_t shift = 8; shift > 0; shift -= 4) {
        struct dump_load wide;
        if (parse_shifted(dump, record, shift, &wide) && wide.bytes &&
            wide.padding < MOST_PADDING && (wide.vma == wide.address || wide.vma == 0)) {
            *load = wide;
            return true;
        }
    }
    if (!parsed)
        return false;
    bool name_only = load->padding < MOST_PADDING && load->length <= UINT32_MAX;
    return (load->bytes || name_only) && dump_leads_on(dump, record);
}

int dump_extension_type(const struct dump *dump, const struct dump_record *record)
{
    struct jscope_jitdump_extension extension;
    if (record->id != JSCOPE_JITDUMP_DEBUG_INFO || record->size < sizeof extension)
        return 0;
    memcpy(&extension, dump->input->data + record->offset, sizeof extension);
    if (dump->swapped) {
        extension.tag = __builtin_bswap32(extension.tag);
        extension.version = __builtin_bswap16(extension.version);
        extension.type = __builtin_bswap16(extension.type);
    }
    if (extension.debug.count != 0 || extension.tag != JSCOPE_EXTENSION_TAG)
        return 0;
    return extension.version == JSCOPE_EXTENSION_VERSION ? extension.type : -1;
}

bool dump_leads_on(const struct dump *dump, const struct dump_record *record)
{
    size_t offset = record->offset + record->size;
    struct dump_record next;
    return dump->input->size - offset < DUMP_PREFIX_SIZE || dump_record_at(dump, offset, &next) ||
           dump_u32(dump, offset) <= JSCOPE_JITDUMP_UNWINDING_INFO;
}

static bool is_likely_load(const struct dump *dump, const struct dump_record *record)
{
    struct dump_load load;
    return dump_parse_load(dump, record, &load) && load.bytes && load.padding < MOST_PADDING &&
           load.length > 0 && load.address != 0 && (load.vma == load.address || load.vma == 0);
}

/* Whether the sizes inside a record other than a load agree with its own. */
static bool is_consistent(const struct dump *dump, const struct dump_record *record)
{
    if (record->id == JSCOPE_JITDUMP_MOVE)
        return record->size == DUMP_MOVE_SIZE;
    if (record->id == JSCOPE_JITDUMP_DEBUG_INFO && record->size >= DEBUG_SIZE) {
        uint64_t count =
            dump_u64(dump, record->offset + offsetof(struct jscope_jitdump_debug, count));
        return count ? count <= (record->size - DEBUG_SIZE) / SMALLEST_ENTRY
                     : dump_extension_type(dump, record) > 0;
    }
    if (record->id == JSCOPE_JITDUMP_UNWINDING_INFO && record->size >= UNWINDING_SIZE) {
        uint64_t size = dump_u64(dump, record->offset + DUMP_PREFIX_SIZE);
        return size <= record->size - UNWINDING_SIZE &&
               record->size - UNWINDING_SIZE - size < MOST_PADDING;
    }
    return false;
}

size_t dump_resynchronise(const struct dump *dump, size_t from, uint64_t time)
{
    size_t size = dump->input->size;
    for (size_t offset = from; offset < size && size - offset >= DUMP_PREFIX_SIZE; offset++) {
        struct dump_record record;
        if (offset % 65536 == 0)
            input_passed(dump->input, offset);
        if (dump_u32(dump, offset) > JSCOPE_JITDUMP_UNWINDING_INFO ||
            !dump_record_at(dump, offset, &record))
            continue;
        uint64_t apart = number_distance(record.time, time);
        bool likely = record.id == JSCOPE_JITDUMP_LOAD
                          ? is_likely_load(dump, &record)
                          : (time == 0 || apart < NEAR_IN_TIME) && is_consistent(dump, &record) &&
                                dump_leads_on(dump, &record);
        if (likely)
            return offset;
    }
    return size;
}

struct dump_group dump_group_of(const struct dump *dump, const struct code *code)
{
    if (code->flags & (CODE_HAS_LINES | CODE_HAS_NOTES | CODE_HAS_UNWINDING))
        return dump->groups.items[code->place];
    return (struct dump_group){.load = code->place};
}

bool dump_load_of(const struct dump *dump, const struct dump_group *group, struct dump_load *load)
{
    struct dump_record record;
    return dump_record_at(dump, group->load, &record) && dump_parse_load(dump, &record, load);
}
