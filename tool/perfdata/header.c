#include "perfdata/header.h"

#include <elf.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ATTR_CONFIG = 8,
    ATTR_FLAGS = 40,
    ATTR_BRANCH_TYPE = 72,
    ATTR_CLOCK = 92,
    FLAG_FREQUENCY = 10,
    FLAG_SAMPLE_ID_ALL = 18,
    FLAG_USE_CLOCK = 25,

    FEATURE_BUILD_IDS = 2,
    FEATURE_RELEASE = 4,
    FEATURE_ARCHITECTURE = 6,
    FEATURE_COMMAND = 11,
    FEATURE_EVENT_NAMES = 12,
    FEATURE_CLOCK_DATA = 29,

    RECORD_ATTR = 64,
    RECORD_BUILD_ID = 67,
    RECORD_EVENT_UPDATE = 78,
    RECORD_TIME_CONV = 79,
    RECORD_FEATURE = 80,

    UPDATE_NAME = 2,
    MISC_BUILD_ID_SIZE = 0x8000,
    MAX_EVENT_IDS = 1 << 22
};

const char *header_text(struct perfdata_header *header, struct cursor cursor)
{
    return intern_n(&header->strings, (const char *)cursor.at, cursor.left);
}

static const char *default_name(struct perfdata_header *header, uint32_t type, uint64_t config)
{
    static const char *const hardware[] = {"cycles",       "instructions", "cache-references",
                                           "cache-misses", "branches",     "branch-misses"};
    static const char *const software[] = {"cpu-clock", "task-clock", "page-faults",
                                           "context-switches", "cpu-migrations"};
    if (type == PERF_TYPE_HARDWARE && config < COUNT_OF(hardware))
        return hardware[config];
    if (type == PERF_TYPE_HARDWARE && (uint32_t)config < COUNT_OF(hardware))
        return intern_take(&header->strings, xformat("cpu_%" PRIu64 "/%s/", config >> 32,
                                                     hardware[(uint32_t)config]));
    if (type == PERF_TYPE_SOFTWARE && config < COUNT_OF(software))
        return software[config];
    char name[48];
    snprintf(name, sizeof name, "event-%" PRIu32 ":%#" PRIx64, type, config);
    return intern(&header->strings, name);
}

/* Gives EVENT:MODIFIERS for KIND/EVENT/MODIFIERS, or NULL. */
static const char *without_core_kind(struct perfdata_header *header, const char *name)
{
    static const char *const kinds[] = {"cpu_", "armv8_", "armv9_", "apple_"};
    const char *first = strchr(name, '/'), *last = strrchr(name, '/');
    for (size_t i = 0; i < COUNT_OF(kinds) && first != last; i++)
        if (strncmp(name, kinds[i], strlen(kinds[i])) == 0)
            return intern_take(&header->strings, xformat("%.*s%s%s", (int)(last - first - 1),
                                                         first + 1, last[1] ? ":" : "", last + 1));
    return NULL;
}

static void name_event(struct perfdata_header *header, uint32_t number, const char *name)
{
    struct perfdata_event *events = header->info.events.items, *event = &events[number];
    const char *plain = without_core_kind(header, name);
    event->name = name;
    event->plain_name = plain ? plain : name;
    event->first_copy = number;
    for (uint32_t i = number; plain && i-- > 0;)
        if (events[i].plain_name == plain && events[i].name != name &&
            events[i].user_registers == event->user_registers)
            event->first_copy = i;
}

/* The flags are bit-fields, which big-endian compilers lay out from the top bit of each byte. */
static bool has_flag(struct cursor attr, unsigned flag)
{
    bool big_endian = attr.swapped != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
    uint8_t byte = 0;
    attr = cursor_from(attr, ATTR_FLAGS + flag / 8);
    cursor_copy(&attr, &byte, 1);
    return byte >> (big_endian ? 7 - flag % 8 : flag % 8) & 1;
}

/* Fields past the end of an old, short attribute read as zero. */
static struct perfdata_event parse_event(struct perfdata_header *header, struct cursor attr)
{
    struct cursor front = attr, middle = cursor_from(attr, ATTR_CONFIG);
    struct cursor back = cursor_from(attr, ATTR_BRANCH_TYPE), clock = cursor_from(attr, ATTR_CLOCK);
    uint32_t type = cursor_u32(&front);
    uint64_t config = cursor_u64(&middle), rate = cursor_u64(&middle);
    struct perfdata_event event = {
        .name = default_name(header, type, config),
        .counts_time = type == PERF_TYPE_SOFTWARE && config <= PERF_COUNT_SW_TASK_CLOCK,
        .clock =
            has_flag(attr, FLAG_USE_CLOCK) ? (int32_t)cursor_u32(&clock) : PERFDATA_DEFAULT_CLOCK,
        .timed_records = has_flag(attr, FLAG_SAMPLE_ID_ALL),
        .period = rate,
    };
    event.sample_type = cursor_u64(&middle);
    event.read_format = cursor_u64(&middle);
    event.branch_type = cursor_u64(&back);
    event.user_registers = cursor_u64(&back);
    if (has_flag(attr, FLAG_FREQUENCY))
        event.period = event.counts_time && rate ? 1000000000 / rate : 1;
    return event;
}

/* Records that perf makes up have an id of 0, and belong to the first event. */
uint32_t header_event_of(const struct perfdata_header *header, uint64_t id)
{
    uint64_t event = number_map_get(&header->ids, id);
    return event ? (uint32_t)(event - 1) : 0;
}

bool header_take_event(struct perfdata_header *header, struct cursor attr, struct cursor ids,
                       struct perfdata_failure *failure)
{
    uint32_t number = (uint32_t)header->info.events.count;
    if (number == PERFDATA_MAX_EVENTS || header->ids.items.count + ids.left / 8 > MAX_EVENT_IDS) {
        perfdata_fail(failure, "it is over the limit of %d events with %d ids", PERFDATA_MAX_EVENTS,
                      MAX_EVENT_IDS);
        failure->over_limit = true;
        return false;
    }
    if (attr.left < PERF_ATTR_SIZE_VER0) {
        perfdata_fail(failure, "the description of an event is damaged");
        return false;
    }
    *vec_push(&header->info.events) = parse_event(header, attr);
    name_event(header, number, header->info.events.items[number].name);
    while (ids.left >= sizeof(uint64_t)) {
        uint64_t id = cursor_u64(&ids);
        if (!number_map_get(&header->ids, id))
            number_map_set(&header->ids, id, number + 1);
    }
    return true;
}

static const char *read_string(struct perfdata_header *header, struct cursor *data)
{
    uint32_t size = cursor_u32(data);
    const char *text = header_text(header, cursor_part(*data, 0, size));
    cursor_skip(data, size, 1);
    return text;
}

static uint16_t machine_named(const char *name)
{
    static const struct {
        const char *prefix;
        uint16_t machine;
    } machines[] = {{"x86_64", EM_X86_64}, {"amd64", EM_X86_64}, {"aarch64", EM_AARCH64},
                    {"arm64", EM_AARCH64}, {"arm", EM_ARM},      {"i386", EM_386},
                    {"i586", EM_386},      {"i686", EM_386},     {"riscv", EM_RISCV},
                    {"ppc64", EM_PPC64},   {"s390", EM_S390}};
    for (size_t i = 0; i < COUNT_OF(machines); i++)
        if (strncmp(name, machines[i].prefix, strlen(machines[i].prefix)) == 0)
            return machines[i].machine;
    return 0;
}

static void read_command(struct perfdata_header *header, struct cursor data)
{
    char line[4096] = "";
    size_t used = 0;
    for (uint32_t left = cursor_u32(&data); left && data.left && used < sizeof line; left--)
        used += (size_t)snprintf(line + used, sizeof line - used, "%s%s", used ? " " : "",
                                 read_string(header, &data));
    header->info.command = intern(&header->strings, line);
}

static void read_event_names(struct perfdata_header *header, struct cursor data)
{
    uint32_t count = cursor_u32(&data), attr_size = cursor_u32(&data);
    for (uint32_t i = 0; i < count && i < header->info.events.count; i++) {
        cursor_skip(&data, attr_size, 1);
        uint32_t id_count = cursor_u32(&data);
        const char *name = read_string(header, &data);
        if (*name)
            name_event(header, i, name);
        cursor_skip(&data, id_count, sizeof(uint64_t));
    }
}

static void take_file_id(struct perfdata_header *header, struct perfdata_record record)
{
    struct perfdata_file_id id = {0};
    cursor_u32(&record.body); /* pid */
    cursor_copy(&record.body, id.build_id.bytes, sizeof id.build_id.bytes);
    cursor_copy(&record.body, &id.build_id.size, 1);
    if (!(record.misc & MISC_BUILD_ID_SIZE) || id.build_id.size > PERFDATA_BUILD_ID_MAX)
        id.build_id.size = PERFDATA_BUILD_ID_MAX;
    id.path = header_text(header, cursor_from(record.body, 3));
    if (*id.path)
        *vec_push(&header->info.file_ids) = id;
}

static void read_file_ids(struct perfdata_header *header, struct cursor data)
{
    while (data.left) {
        struct perfdata_record record = {.type = cursor_u32(&data)};
        record.misc = cursor_u16(&data);
        size_t size = cursor_u16(&data);
        if (size < RECORD_HEADER_SIZE)
            return;
        record.body = cursor_part(data, 0, size - RECORD_HEADER_SIZE);
        cursor_skip(&data, size - RECORD_HEADER_SIZE, 1);
        take_file_id(header, record);
    }
}

static void read_clock_data(struct perfdata_header *header, struct cursor data)
{
    cursor_skip(&data, 2, sizeof(uint32_t)); /* version and clock */
    uint64_t wall = cursor_u64(&data), clock = cursor_u64(&data);
    if (!data.overrun)
        header->info.wall_clock_offset = (int64_t)(wall - clock);
}

void header_take_feature(struct perfdata_header *header, uint64_t feature, struct cursor data)
{
    if (feature == FEATURE_BUILD_IDS)
        read_file_ids(header, data);
    else if (feature == FEATURE_RELEASE)
        header->info.kernel_release = read_string(header, &data);
    else if (feature == FEATURE_ARCHITECTURE)
        header->info.machine = machine_named(read_string(header, &data));
    else if (feature == FEATURE_COMMAND)
        read_command(header, data);
    else if (feature == FEATURE_EVENT_NAMES)
        read_event_names(header, data);
    else if (feature == FEATURE_CLOCK_DATA)
        read_clock_data(header, data);
}

static void take_attr(struct perfdata_header *header, struct cursor body,
                      struct perfdata_failure *failure)
{
    struct cursor size_field = cursor_from(body, sizeof(uint32_t));
    uint32_t size = cursor_u32(&size_field);
    size = size ? size : PERF_ATTR_SIZE_VER0;
    header_take_event(header, cursor_part(body, 0, size), cursor_from(body, size), failure);
}

static void take_event_update(struct perfdata_header *header, struct cursor body)
{
    uint64_t what = cursor_u64(&body), id = cursor_u64(&body);
    if (what == UPDATE_NAME && body.left && header->info.events.count)
        name_event(header, header_event_of(header, id), header_text(header, body));
}

static void take_counter(struct perfdata_header *header, struct cursor body)
{
    struct perfdata_counter *counter = &header->info.counter;
    counter->shift = cursor_u64(&body);
    counter->multiplier = cursor_u64(&body);
    counter->zero = cursor_u64(&body);
    counter->cycles = cursor_u64(&body);
    counter->mask = cursor_u64(&body);
    uint8_t flags[2] = {0}; /* the zero is valid; the counter is short */
    cursor_copy(&body, flags, sizeof flags);
    if (!flags[1])
        counter->mask = 0;
}

void header_take_record(struct perfdata_header *header, struct perfdata_record record,
                        struct perfdata_failure *failure)
{
    switch (record.type) {
    case PERF_RECORD_LOST:
        cursor_u64(&record.body); /* id */
        header->info.lost_records += cursor_u64(&record.body);
        break;
    case PERF_RECORD_LOST_SAMPLES:
        header->info.lost_samples += cursor_u64(&record.body);
        break;
    case RECORD_ATTR:
        take_attr(header, record.body, failure);
        break;
    case RECORD_BUILD_ID:
        take_file_id(header, record);
        break;
    case RECORD_EVENT_UPDATE:
        take_event_update(header, record.body);
        break;
    case RECORD_TIME_CONV:
        take_counter(header, record.body);
        break;
    case RECORD_FEATURE: {
        uint64_t feature = cursor_u64(&record.body);
        header_take_feature(header, feature, record.body);
        break;
    }
    default:
        break;
    }
}

void header_free(struct perfdata_header *header)
{
    free(header->info.events.items);
    free(header->info.file_ids.items);
    interner_free(&header->strings);
    number_map_free(&header->ids);
}
