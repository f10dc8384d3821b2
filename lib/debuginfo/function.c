#include "debuginfo/function.h"

#include <errno.h>
#include <stdbool.h>

#include "base/hash.h"
#include "debuginfo/call_tree.h"
#include "debuginfo/eh_write.h"
#include "debuginfo/line_table.h"

/* Each has a tag, whether it has children, and pairs of an attribute and its form. */
/* clang-format off */
static const uint8_t function_abbreviations[] = {
    JSCOPE_ABBREV_COMPILE_UNIT, 0x11, 1,
        0x10, 0x17, /* stmt_list: sec_offset */
        0x13, 0x0b, /* language: data1 */
        0x03, 0x08, /* name: string */
        0x11, 0x01, /* low_pc: addr */
        0x55, 0x17, /* ranges: sec_offset */
        0, 0,
    JSCOPE_ABBREV_FUNCTION, 0x2e, 1,
        0x3f, 0x19, /* external: flag_present */
        0x03, 0x08, /* name: string */
        0x3a, 0x0f, /* decl_file: udata */
        0x3b, 0x0f, /* decl_line: udata */
        0x11, 0x01, /* low_pc: addr */
        0x12, 0x06, /* high_pc: data4 */
        0, 0,
    JSCOPE_ABBREV_CALLEE, 0x2e, 0,
        0x03, 0x08, /* name: string */
        0x20, 0x0b, /* inline: data1 */
        0, 0,
    JSCOPE_ABBREV_CALL, 0x1d, 1,
        0x31, 0x13, /* abstract_origin: ref4 */
        0x55, 0x17, /* ranges: sec_offset */
        0x58, 0x0f, /* call_file: udata */
        0x59, 0x0f, /* call_line: udata */
        0x57, 0x0f, /* call_column: udata */
        0, 0,
    0,
};
/* clang-format on */

struct function_encoder {
    struct jscope_buf *out;
    const struct jitscope_record *record;
    struct jscope_fragment fragment;
    size_t part_at;
    struct jscope_line_table files;
    struct jscope_call_tree tree;
    struct jscope_call_node *calls; /* NULL if none covers code */
    struct jscope_buf links;
};

struct jitscope_part jscope_function_abbreviations(void)
{
    return (struct jitscope_part){function_abbreviations, sizeof function_abbreviations};
}

static uint32_t function_place(const struct function_encoder *encoder)
{
    return (uint32_t)(encoder->out->size - encoder->part_at);
}

static void function_end_part(struct function_encoder *encoder, enum jscope_fragment_part part)
{
    encoder->fragment.ends[part] = (uint32_t)encoder->out->size;
    encoder->part_at = encoder->out->size;
}

static void function_put_ranges(struct function_encoder *encoder)
{
    const struct jscope_call_run *runs = (void *)encoder->tree.runs.data;
    uint64_t start = encoder->record->start;
    for (uint32_t number = 1; number <= encoder->record->call_count; number++) {
        struct jscope_call_node *call = &encoder->calls[number];
        if (!call->first_run)
            continue;
        call->ranges_at = function_place(encoder);
        for (uint32_t run = call->first_run; run; run = runs[run - 1].next)
            jscope_fragment_put_range(encoder->out, start + runs[run - 1].start,
                                      start + runs[run - 1].end);
        jscope_fragment_put_range(encoder->out, 0, 0);
    }
}

/* They come before any link, so that their places in the part stay as they are. */
static void function_put_callees(struct function_encoder *encoder)
{
    const struct jitscope_record *record = encoder->record;
    for (uint32_t number = 1; number <= record->call_count; number++) {
        if (!encoder->calls[number].first_run)
            continue;
        encoder->calls[number].origin_at = function_place(encoder);
        jscope_buf_put_u8(encoder->out, JSCOPE_ABBREV_CALLEE);
        jscope_fragment_put_string(encoder->out, record->strings + record->calls[number - 1].name);
        jscope_buf_put_u8(encoder->out, 1); /* DW_INL_inlined */
    }
}

static void function_put_call(struct function_encoder *encoder, uint32_t number)
{
    struct jscope_buf *out = encoder->out;
    const struct jitscope_call *call = &encoder->record->calls[number - 1];
    uint32_t file = jscope_line_table_file_number(&encoder->files, call->file);
    jscope_buf_put_u8(out, JSCOPE_ABBREV_CALL);
    jscope_fragment_put_link(&encoder->links, out, JSCOPE_FRAGMENT_INFO,
                             encoder->calls[number].origin_at);
    jscope_fragment_put_link(&encoder->links, out, JSCOPE_FRAGMENT_RANGES,
                             encoder->calls[number].ranges_at);
    jscope_line_table_put_file_number(out, &encoder->files,
                                      file ? file : JSCOPE_LINE_TABLE_FIRST_FILE);
    jscope_buf_put_uleb(out, call->line);
    jscope_buf_put_uleb(out, call->column);
}

/* Depth first, without recursion, since the host's stack may be small. */
static void function_put_calls(struct function_encoder *encoder)
{
    const struct jscope_call_node *calls = encoder->calls;
    for (uint32_t number = calls[0].first_child; number;) {
        function_put_call(encoder, number);
        uint32_t next = calls[number].first_child;
        for (; number && !next; number = encoder->record->calls[number - 1].parent) {
            jscope_buf_put_u8(encoder->out, JSCOPE_ABBREV_END_OF_CHILDREN);
            next = calls[number].next_sibling;
        }
        number = next;
    }
}

static void function_put_info(struct function_encoder *encoder)
{
    struct jscope_buf *out = encoder->out;
    if (encoder->calls)
        function_put_callees(encoder);

    jscope_buf_put_u8(out, JSCOPE_ABBREV_FUNCTION);
    jscope_fragment_put_string(out, encoder->record->name);
    jscope_buf_put_uleb(out, JSCOPE_LINE_TABLE_FIRST_FILE);
    jscope_buf_put_uleb(out, encoder->files.own_line);
    jscope_fragment_put_address(out, encoder->record->start);
    jscope_buf_put_u32(out, (uint32_t)encoder->record->length);
    if (encoder->calls)
        function_put_calls(encoder);
    jscope_buf_put_u8(out, JSCOPE_ABBREV_END_OF_CHILDREN);
}

static int function_put_dwarf(struct function_encoder *encoder)
{
    if (encoder->record->inlined_count) {
        int error = jscope_call_tree_build(&encoder->tree, encoder->record);
        if (error)
            return error;
        encoder->calls = (void *)encoder->tree.calls.data;
    }
    jscope_line_table_collect_files(&encoder->files);
    const char *own = encoder->files.own;
    encoder->fragment.own_file_hash = (uint32_t)jscope_hash(0, own, strlen(own));
    jscope_line_table_put_own_file(encoder->out, &encoder->files);
    function_end_part(encoder, JSCOPE_FRAGMENT_OWN_FILE);
    jscope_line_table_put_other_files(encoder->out, &encoder->files);
    function_end_part(encoder, JSCOPE_FRAGMENT_OTHER_FILES);
    jscope_line_table_put_lines(encoder->out, &encoder->files);
    function_end_part(encoder, JSCOPE_FRAGMENT_LINES);
    if (encoder->calls)
        function_put_ranges(encoder);
    function_end_part(encoder, JSCOPE_FRAGMENT_RANGES);
    function_put_info(encoder);
    function_end_part(encoder, JSCOPE_FRAGMENT_INFO);
    jscope_buf_put(encoder->out, encoder->links.data, encoder->links.size);
    function_end_part(encoder, JSCOPE_FRAGMENT_LINKS);
    return encoder->files.others.error || encoder->links.error ? -ENOMEM : 0;
}

void jscope_function_encode(struct jscope_buf *out, const struct jitscope_record *record)
{
    struct jscope_buf empty = {.heap = out->heap};
    struct function_encoder encoder = {
        .out = out,
        .record = record,
        .fragment = {.start = record->start, .length = record->length},
        .part_at = sizeof encoder.fragment,
        .files = {.record = record, .others = empty, .links = &encoder.links},
        .tree = {empty, empty},
        .links = empty};
    jscope_buf_extend(out, sizeof encoder.fragment);
    jscope_fragment_put_string(out, record->name);
    function_end_part(&encoder, JSCOPE_FRAGMENT_NAME);
    jscope_eh_write(out, record, JSCOPE_EH_DEBUGGER);
    for (enum jscope_fragment_part part = JSCOPE_FRAGMENT_FRAMES; part < JSCOPE_FRAGMENT_PARTS;
         part++)
        function_end_part(&encoder, part);

    bool has_source =
        record->line_count || record->inlined_count || (*record->file && record->line);
    if ((has_source && function_put_dwarf(&encoder) != 0) || out->size > INT32_MAX)
        out->error = -ENOMEM;
    jscope_buf_patch(out, 0, &encoder.fragment, sizeof encoder.fragment);
    jscope_buf_free(&encoder.files.others);
    jscope_buf_free(&encoder.tree.calls);
    jscope_buf_free(&encoder.tree.runs);
    jscope_buf_free(&encoder.links);
}
