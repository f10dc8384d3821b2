#include "pgo/proftext.h"

#define PROFTEXT_BATCH 65536u /* bytes that are gathered for the writer */
#define PROFTEXT_CHUNK 256u   /* counters that are fetched at a time */

struct proftext_output {
    const struct jscope_counts *counts;
    struct jscope_writer *writer;
    struct jscope_buf buf;
};

static void proftext_put_line(struct proftext_output *out, const char *before, uint64_t number)
{
    jscope_buf_put_text(&out->buf, before);
    jscope_buf_put_decimal(&out->buf, number);
    jscope_buf_put_u8(&out->buf, '\n');
    if (out->buf.size >= PROFTEXT_BATCH || out->buf.error)
        jscope_writer_put_buf(out->writer, &out->buf);
}

static void proftext_put_counters(struct proftext_output *out, const struct jscope_shape *shape)
{
    proftext_put_line(out, "# counters\n", shape->counter_count);
    jscope_buf_put_text(&out->buf, "# counts\n");
    for (uint32_t first = 0; first < shape->counter_count; first += PROFTEXT_CHUNK) {
        uint64_t chunk[PROFTEXT_CHUNK];
        uint32_t left = shape->counter_count - first;
        uint32_t count = left < PROFTEXT_CHUNK ? left : PROFTEXT_CHUNK;
        out->counts->counters(shape, first, count, chunk);
        for (uint32_t i = 0; i < count; i++)
            proftext_put_line(out, "", chunk[i]);
    }
}

static void proftext_put_site(struct proftext_output *out, const struct jscope_shape *shape,
                              uint32_t site)
{
    struct jscope_value_count list[JITSCOPE_MAX_SITE_VALUES];
    uint32_t length = out->counts->values(shape, site, list);
    proftext_put_line(out, "", length);
    for (uint32_t i = 0; i < length; i++) {
        if (site < shape->sites[JITSCOPE_SITE_CALL]) {
            const struct jscope_name *callee =
                jscope_symtab_find_name(out->counts->symtab, list[i].value);
            jscope_buf_put_text(&out->buf, callee ? callee->text : JSCOPE_UNKNOWN_CALLEE);
        } else {
            jscope_buf_put_decimal(&out->buf, list[i].value);
        }
        proftext_put_line(out, ":", list[i].count);
    }
}

static void proftext_put_sites(struct proftext_output *out, const struct jscope_shape *shape)
{
    proftext_put_line(out, "# kinds of site\n", shape->sites[0] && shape->sites[1] ? 2 : 1);
    for (uint32_t kind = 0, site = 0; kind < JSCOPE_SITE_KINDS; kind++) {
        if (shape->sites[kind] == 0)
            continue;
        proftext_put_line(out, kind == JITSCOPE_SITE_CALL ? "# calls\n" : "# values\n", kind);
        proftext_put_line(out, "# sites\n", shape->sites[kind]);
        for (uint32_t i = 0; i < shape->sites[kind]; i++)
            proftext_put_site(out, shape, site++);
    }
}

/* After a function's counts, readers take a number for its kinds of site, and '$' for a bitmap. */
static bool proftext_may_mislead(const struct jscope_name *name)
{
    return name->text[0] == '$' || strspn(name->text, "0123456789") == name->length;
}

int jscope_proftext_write(const struct jscope_counts *counts, struct jscope_writer *writer)
{
    const struct jscope_symtab *symtab = counts->symtab;
    struct proftext_output out = {counts, writer, {.heap = symtab->heap}};
    /* LLVM knows the format by its first bytes being printable ASCII. */
    jscope_buf_put_text(&out.buf, "# A profile of JIT code, from jitscope\n:fe\n");
    for (size_t i = 0; i < symtab->count && writer->error == 0; i++) {
        const struct jscope_shape *shape = symtab->shapes[i];
        jscope_buf_put_u8(&out.buf, '\n');
        jscope_buf_put(&out.buf, shape->name->text, shape->name->length);
        proftext_put_line(&out, "\n# hash\n", shape->hash);
        proftext_put_counters(&out, shape);
        if (jscope_shape_sites(shape))
            proftext_put_sites(&out, shape);
        else if (i + 1 < symtab->count && proftext_may_mislead(symtab->shapes[i + 1]->name))
            jscope_buf_put_text(&out.buf, "# one kind, with no site\n1\n0\n0\n");
    }
    int error = jscope_writer_put_buf(writer, &out.buf);
    jscope_buf_free(&out.buf);
    return error;
}
