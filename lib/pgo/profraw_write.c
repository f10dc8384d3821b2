/* Counts are encoded as they are fetched, a section at a time, so writing takes no copy of them.
 * LLVM finds a call target by its address among the records. Code comes and goes, so the `ref` of
 * each function's name stands in for that address. */
#include "pgo/profraw.h"

#define PROFRAW_BATCH 65536u /* bytes that are gathered for the writer */
#define PROFRAW_CHUNK 4096u  /* counters that are fetched at a time */
#define PROFRAW_AHEAD 16u    /* functions between a prefetch and its use */

struct profraw_output {
    const struct jscope_counts *counts;
    const struct jscope_profraw_layout *layout;
    struct jscope_writer *writer;
    struct jscope_buf buf;
    uint64_t next_counters; /* relative to the next record */
    uint64_t names_left;
};

const struct jscope_profraw_layout *jscope_profraw_layout(uint64_t version)
{
    /* Bitmaps came in version 9, virtual tables in 10, and counters for GPUs in 11. */
    static const struct jscope_profraw_layout layouts[] = {
        {11, 7, 0, 48, 24, 40, 2},
        {14, 9, 0x180, 64, 32, 48, 2},
        {16, 9, 0x6180, 64, 32, 48, 3},
        {19, 12, 0x30780, 72, 40, 56, 3},
    };
    bool known = version >= JSCOPE_PROFRAW_OLDEST && version <= JSCOPE_PROFRAW_NEWEST;
    return known ? &layouts[version - JSCOPE_PROFRAW_OLDEST] : NULL;
}

void jscope_profraw_put_names_head(struct jscope_buf *buf, uint64_t length)
{
    if (length == 0)
        return;
    jscope_buf_put_uleb(buf, length);
    jscope_buf_put_uleb(buf, 0); /* not compressed */
}

static int profraw_drain(struct profraw_output *out)
{
    if (out->buf.size >= PROFRAW_BATCH || out->buf.error)
        jscope_writer_put_buf(out->writer, &out->buf);
    return out->writer->error;
}

static void profraw_put_record(struct profraw_output *out, const struct jscope_shape *shape)
{
    const struct jscope_profraw_layout *layout = out->layout;
    unsigned char *record = jscope_buf_extend(&out->buf, layout->record_size);
    if (!record)
        return;
    struct jscope_profraw_record start = {shape->ref, shape->hash, out->next_counters};
    const uint16_t sites[] = {(uint16_t)shape->sites[0], (uint16_t)shape->sites[1]};
    memset(record, 0, layout->record_size);
    memcpy(record, &start, sizeof start);
    memcpy(record + layout->address, &start.name_ref, sizeof start.name_ref);
    memcpy(record + layout->counter_count, &shape->counter_count, sizeof(uint32_t));
    memcpy(record + layout->counter_count + sizeof(uint32_t), sites, sizeof sites);
    out->next_counters += (uint64_t)shape->counter_count * sizeof(uint64_t) - layout->record_size;
}

static void profraw_put_counters(struct profraw_output *out, const struct jscope_shape *shape)
{
    for (uint32_t first = 0; first < shape->counter_count; first += PROFRAW_CHUNK) {
        uint32_t left = shape->counter_count - first;
        uint32_t count = left < PROFRAW_CHUNK ? left : PROFRAW_CHUNK;
        uint64_t *space = jscope_buf_extend(&out->buf, count * sizeof *space);
        if (space)
            out->counts->counters(shape, first, count, space);
        profraw_drain(out);
    }
}

static void profraw_put_name(struct profraw_output *out, const struct jscope_shape *shape)
{
    jscope_buf_put(&out->buf, shape->name->text, shape->name->length);
    if (--out->names_left)
        jscope_buf_put_u8(&out->buf, JSCOPE_PROFRAW_NAME_SEPARATOR);
}

static void profraw_put_sites(struct profraw_output *out, const struct jscope_shape *shape,
                              uint32_t kind)
{
    struct jscope_buf *buf = &out->buf;
    uint32_t count = shape->sites[kind], first = kind ? shape->sites[0] : 0;
    jscope_buf_put_u32(buf, kind);
    jscope_buf_put_u32(buf, count);
    size_t lengths = buf->size, lengths_size = (count + 7) / 8 * 8;
    if (!jscope_buf_extend(buf, lengths_size))
        return;
    memset(buf->data + lengths, 0, lengths_size);
    for (uint32_t i = 0; i < count; i++) {
        struct jscope_value_count list[JITSCOPE_MAX_SITE_VALUES];
        uint32_t length = out->counts->values(shape, first + i, list);
        buf->data[lengths + i] = (unsigned char)length;
        jscope_buf_put(buf, list, length * sizeof *list);
    }
}

static void profraw_put_values(struct profraw_output *out, const struct jscope_shape *shape)
{
    if (jscope_shape_sites(shape) == 0)
        return;
    size_t start = out->buf.size;
    jscope_buf_put_u32(&out->buf, 0);
    jscope_buf_put_u32(&out->buf, shape->sites[0] && shape->sites[1] ? 2 : 1);
    for (uint32_t kind = 0; kind < JSCOPE_SITE_KINDS; kind++)
        if (shape->sites[kind])
            profraw_put_sites(out, shape, kind);
    uint32_t size = (uint32_t)(out->buf.size - start);
    jscope_buf_patch(&out->buf, start, &size, sizeof size);
}

static void profraw_prefetch_name(const struct jscope_shape *shape)
{
    JSCOPE_PREFETCH(shape->name);
    JSCOPE_PREFETCH(shape->name->text + 16);
}

/* Functions lie all over the heap, and waiting for them would take most of the time. So each is
 * fetched well ahead, and later `prefetch` asks for what it points to. */
static void profraw_put_section(struct profraw_output *out,
                                void (*put)(struct profraw_output *, const struct jscope_shape *),
                                void (*prefetch)(const struct jscope_shape *))
{
    const struct jscope_symtab *symtab = out->counts->symtab;
    for (size_t i = 0; i < symtab->count && profraw_drain(out) == 0; i++) {
        if (i + 2 * PROFRAW_AHEAD < symtab->count) {
            const struct jscope_shape *distant = symtab->shapes[i + 2 * PROFRAW_AHEAD];
            JSCOPE_PREFETCH(distant);
            JSCOPE_PREFETCH(&distant->ref);
            if (prefetch)
                prefetch(symtab->shapes[i + PROFRAW_AHEAD]);
        }
        put(out, symtab->shapes[i]);
    }
}

static uint64_t profraw_names_size(uint64_t length)
{
    uint64_t size = length ? length + 1 : 0;
    for (; length; length >>= 7)
        size++;
    return size;
}

int jscope_profraw_write(const struct jscope_counts *counts, uint32_t version,
                         struct jscope_writer *writer)
{
    const struct jscope_symtab *symtab = counts->symtab;
    const struct jscope_profraw_layout *layout = jscope_profraw_layout(version);
    struct profraw_output out = {counts, layout, writer, {.heap = symtab->heap}, 0, symtab->count};
    uint64_t header[JSCOPE_PROFRAW_MAX_WORDS] = {JSCOPE_PROFRAW_MAGIC, version};
    uint64_t names_length = symtab->count ? symtab->name_total + symtab->count - 1 : 0;
    header[JSCOPE_PROFRAW_WORD_COUNTERS] = symtab->counter_total;
    header[JSCOPE_PROFRAW_WORD_RECORDS] = symtab->count;
    header[layout->names_size] = profraw_names_size(names_length);
    header[layout->words - 1] = layout->kinds - 1u;

    jscope_buf_put(&out.buf, header, layout->words * sizeof *header);
    profraw_put_section(&out, profraw_put_record, NULL);
    profraw_put_section(&out, profraw_put_counters, counts->prefetch_counters);
    jscope_profraw_put_names_head(&out.buf, names_length);
    profraw_put_section(&out, profraw_put_name, profraw_prefetch_name);
    jscope_buf_put(&out.buf, &(uint64_t){0}, (size_t)(7 - (header[layout->names_size] + 7) % 8));
    profraw_put_section(&out, profraw_put_values, counts->prefetch_values);
    int error = jscope_writer_put_buf(writer, &out.buf);
    jscope_buf_free(&out.buf);
    return error;
}
