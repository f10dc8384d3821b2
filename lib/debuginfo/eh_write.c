#include "debuginfo/eh_write.h"

#include "debuginfo/dwarf.h"
#include "debuginfo/frames.h"

#define EH_WRITE_DATA_FACTOR (-4)
#define EH_WRITE_HANDLER_FLAGS                                                                     \
    (JSCOPE_FRAME_HAS_PERSONALITY | JSCOPE_FRAME_PERSONALITY_INDIRECT | JSCOPE_FRAME_HAS_LSDA)

struct eh_write {
    struct jscope_buf *out;
    const struct jitscope_record *record;
    enum jscope_eh_reader reader;
    struct jscope_frames frames;
    size_t table_at, cie_at;
};

static size_t eh_write_begin(struct jscope_buf *out)
{
    size_t at = out->size;
    jscope_buf_put_u32(out, 0);
    return at;
}

static void eh_write_end(struct jscope_buf *out, size_t at)
{
    static const unsigned char nops[8];
    jscope_buf_put(out, nops, (at - out->size) % 8);
    uint32_t length = (uint32_t)(out->size - at - 4);
    jscope_buf_patch(out, at, &length, sizeof length);
}

static void eh_write_op(struct jscope_buf *out, uint8_t opcode, uint64_t operand)
{
    jscope_buf_put_u8(out, opcode);
    jscope_buf_put_uleb(out, operand);
}

static void eh_write_cfa_expression(struct jscope_buf *out, const struct jscope_rule *rule)
{
    const uint8_t register_plus = 0x70; /* DW_OP_breg0 */
    size_t at = out->size;
    eh_write_op(out, JSCOPE_CFA_DEF_CFA_EXPRESSION, 0);
    jscope_buf_put_u8(out, (uint8_t)(register_plus + rule->reg));
    jscope_buf_put_sleb(out, rule->value);
    uint8_t size = (uint8_t)(out->size - at - 2);
    jscope_buf_patch(out, at + 1, &size, 1);
}

static void eh_write_cfa(struct jscope_buf *out, const struct jscope_rule *rule)
{
    if (rule->value >= 0) {
        eh_write_op(out, JSCOPE_CFA_DEF_CFA, rule->reg);
        jscope_buf_put_uleb(out, (uint64_t)rule->value);
    } else if (rule->value % EH_WRITE_DATA_FACTOR == 0) {
        eh_write_op(out, JSCOPE_CFA_DEF_CFA_SF, rule->reg);
        jscope_buf_put_sleb(out, rule->value / EH_WRITE_DATA_FACTOR);
    } else {
        eh_write_cfa_expression(out, rule);
    }
}

static void eh_write_rule(struct jscope_buf *out, const struct jscope_rule *rule)
{
    static const uint8_t opcodes[JSCOPE_RULE_TYPES] = {
        [JSCOPE_RULE_SAME] = JSCOPE_CFA_SAME_VALUE,
        [JSCOPE_RULE_LOST] = JSCOPE_CFA_UNDEFINED,
        [JSCOPE_RULE_SAVED] = JSCOPE_CFA_OFFSET_EXTENDED_SF,
        [JSCOPE_RULE_EQUALS] = JSCOPE_CFA_VAL_OFFSET_SF,
        [JSCOPE_RULE_MOVED] = JSCOPE_CFA_REGISTER,
        [JSCOPE_RULE_SAVED_AT] = JSCOPE_CFA_EXPRESSION,
        [JSCOPE_RULE_COMPUTED] = JSCOPE_CFA_VAL_EXPRESSION,
        [JSCOPE_RULE_CFA_COMPUTED] = JSCOPE_CFA_DEF_CFA_EXPRESSION,
        [JSCOPE_RULE_ARGUMENTS] = JSCOPE_CFA_ARGS_SIZE,
        [JSCOPE_RULE_TOGGLE_SIGNING] = JSCOPE_CFA_NEGATE_RA_STATE,
    };
    int32_t factored = rule->value / EH_WRITE_DATA_FACTOR;
    if (rule->type == JSCOPE_RULE_CFA) {
        eh_write_cfa(out, rule);
        return;
    }
    if (rule->type == JSCOPE_RULE_SAVED && rule->reg < 0x40 && factored >= 0) {
        eh_write_op(out, (uint8_t)(JSCOPE_CFA_OFFSET | rule->reg), (uint64_t)factored);
        return;
    }
    jscope_buf_put_u8(out, opcodes[rule->type]);
    if (rule->type <= JSCOPE_RULE_COMPUTED)
        jscope_buf_put_uleb(out, rule->reg);
    if (rule->type == JSCOPE_RULE_SAVED || rule->type == JSCOPE_RULE_EQUALS) {
        jscope_buf_put_sleb(out, factored);
    } else if (rule->type == JSCOPE_RULE_MOVED || rule->type == JSCOPE_RULE_ARGUMENTS) {
        jscope_buf_put_uleb(out, (uint32_t)rule->value);
    } else if (rule->size) {
        jscope_buf_put_uleb(out, rule->size);
        jscope_buf_put(out, rule->expression, rule->size);
    }
}

static void eh_write_advance(struct jscope_buf *out, uint32_t distance)
{
    if (distance > UINT16_MAX) {
        jscope_buf_put_u8(out, JSCOPE_CFA_ADVANCE_LOC4);
        jscope_buf_put_u32(out, distance);
    } else if (distance >= 0x40) {
        jscope_buf_put_u8(out, JSCOPE_CFA_ADVANCE_LOC2);
        jscope_buf_put_u16(out, (uint16_t)distance);
    } else if (distance > 0) {
        jscope_buf_put_u8(out, (uint8_t)(JSCOPE_CFA_ADVANCE_LOC | distance));
    }
}

static void eh_write_augmentation(struct eh_write *table, const struct jscope_frame *frame)
{
    struct jscope_buf *out = table->out;
    bool has_personality = frame->flags & JSCOPE_FRAME_HAS_PERSONALITY;
    bool has_lsda = frame->flags & JSCOPE_FRAME_HAS_LSDA;
    jscope_buf_put_u8(out, (uint8_t)(1 + (has_personality ? 9 : 0) + has_lsda));
    if (has_personality) {
        bool is_indirect = frame->flags & JSCOPE_FRAME_PERSONALITY_INDIRECT;
        jscope_buf_put_u8(out, is_indirect ? JSCOPE_POINTER_INDIRECT : JSCOPE_POINTER_WORD);
        jscope_buf_put_u64(out, frame->personality);
    }
    if (has_lsda)
        jscope_buf_put_u8(out, JSCOPE_POINTER_WORD);
    if (table->reader == JSCOPE_EH_PERF)
        jscope_buf_put_u8(out, JSCOPE_POINTER_FROM_HERE | JSCOPE_POINTER_SIGNED | JSCOPE_POINTER_4);
    else
        jscope_buf_put_u8(out, JSCOPE_POINTER_WORD);
}

static void eh_write_cie(struct eh_write *table, const struct jscope_frame *frame)
{
    struct jscope_buf *out = table->out;
    const struct jscope_cpu *cpu = table->frames.cpu;
    table->cie_at = eh_write_begin(out);
    jscope_buf_put_u32(out, 0);
    jscope_buf_put_u8(out, 1); /* version */
    jscope_buf_put_u8(out, 'z');
    if (frame->flags & JSCOPE_FRAME_HAS_PERSONALITY)
        jscope_buf_put_u8(out, 'P');
    if (frame->flags & JSCOPE_FRAME_HAS_LSDA)
        jscope_buf_put_u8(out, 'L');
    jscope_buf_put_u8(out, 'R');
    if (frame->flags & JSCOPE_FRAME_IS_SIGNAL)
        jscope_buf_put_u8(out, 'S');
    if (frame->flags & JSCOPE_FRAME_KEY_B)
        jscope_buf_put_u8(out, 'B');
    const uint8_t fields[] = {0, 1, EH_WRITE_DATA_FACTOR & 0x7f, cpu->return_address};
    jscope_buf_put(out, fields, sizeof fields); /* the NUL, then the two factors */
    eh_write_augmentation(table, frame);

    eh_write_cfa(out, &(struct jscope_rule){.reg = cpu->stack_pointer, .value = cpu->call_push});
    if (cpu->call_push)
        eh_write_op(out, (uint8_t)(JSCOPE_CFA_OFFSET | cpu->return_address),
                    (uint64_t)(cpu->call_push / -EH_WRITE_DATA_FACTOR));
    eh_write_end(out, table->cie_at);
}

static void eh_write_rules(struct eh_write *table)
{
    const struct jscope_cpu *cpu = table->frames.cpu;
    /* On x86-64, LLVM's unwinder and perf's give up at a frame that saves a vector register. */
    bool skip_vectors = !cpu->saves_vectors && table->reader != JSCOPE_EH_DEBUGGER;
    uint32_t offset = 0;
    struct jscope_rule rule;
    while (jscope_frames_next_rule(&table->frames, &rule)) {
        if (skip_vectors && rule.reg >= cpu->first_vector)
            continue;
        eh_write_advance(table->out, rule.offset - offset);
        offset = rule.offset;
        /* For code that starts inside a frame-pointer frame, LLDB would rather guess from the
         * instructions, as if it had just been called. It trusts the same rule as an expression. */
        if (table->reader == JSCOPE_EH_DEBUGGER && offset == 0 && rule.type == JSCOPE_RULE_CFA &&
            rule.reg == cpu->frame_pointer)
            eh_write_cfa_expression(table->out, &rule);
        else
            eh_write_rule(table->out, &rule);
    }
}

static void eh_write_fde(struct eh_write *table, const struct jscope_frame *frame)
{
    struct jscope_buf *out = table->out;
    size_t at = eh_write_begin(out);
    jscope_buf_put_u32(out, (uint32_t)(out->size - table->cie_at));
    if (table->reader == JSCOPE_EH_PERF) {
        uint64_t here = jscope_eh_perf_offset(table->record) + (out->size - table->table_at);
        jscope_buf_put_u32(out, (uint32_t)(frame->offset - here));
        jscope_buf_put_u32(out, frame->length);
    } else {
        jscope_buf_put_u64(out, table->record->start + frame->offset);
        jscope_buf_put_u64(out, frame->length);
    }
    bool has_lsda = frame->flags & JSCOPE_FRAME_HAS_LSDA;
    jscope_buf_put_u8(out, has_lsda ? 8 : 0);
    if (has_lsda)
        jscope_buf_put_u64(out, frame->lsda);
    eh_write_rules(table);
    eh_write_end(out, at);
}

/* Makes a frame's handlers absolute, or drops them if the reader has no use for them. */
static void eh_write_place_handlers(const struct eh_write *table, struct jscope_frame *frame)
{
    jscope_frame_place(frame, table->record->start);
    if (table->reader != JSCOPE_EH_UNWINDER) {
        frame->flags &= ~EH_WRITE_HANDLER_FLAGS;
        frame->personality = 0;
    }
}

uint32_t jscope_eh_write(struct jscope_buf *out, const struct jitscope_record *record,
                         enum jscope_eh_reader reader)
{
    struct eh_write table = {.out = out, .record = record, .reader = reader, .table_at = out->size};
    if (!jscope_frames_open(&table.frames, record))
        return 0;
    uint32_t count = 0;
    struct jscope_frame frame, previous = {0};
    for (; jscope_frames_next(&table.frames, &frame); previous = frame, count++) {
        eh_write_place_handlers(&table, &frame);
        if (count == 0 || frame.flags != previous.flags ||
            frame.personality != previous.personality)
            eh_write_cie(&table, &frame);
        eh_write_fde(&table, &frame);
    }
    return count;
}

static uint32_t eh_write_field(const unsigned char *at)
{
    uint32_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

const unsigned char *jscope_eh_next_fde(const unsigned char *table, const unsigned char *fde)
{
    const unsigned char *at = fde ? fde + 4 + eh_write_field(fde) : table;
    bool is_cie = eh_write_field(at + 4) == 0;
    return is_cie ? at + 4 + eh_write_field(at) : at;
}
