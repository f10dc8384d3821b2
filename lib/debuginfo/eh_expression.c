/* Checks a DWARF expression (DWARF 4, section 2.5). Unwinders abort on an operation that they lack
 * and on a stack that runs over or dry. Branches and division could hang or trap, and compilers do
 * not use them for frames, so they are refused too. */
#include "debuginfo/eh_input.h"

#define EH_EXPRESSION_MAX_DEPTH 32u

enum eh_expression_operand {
    EH_EXPRESSION_NONE = 0, /* 1 to 8 are fixed sizes */
    EH_EXPRESSION_LEB = 9,
    EH_EXPRESSION_DEPTH,
    EH_EXPRESSION_WIDTH,
    EH_EXPRESSION_OWN_REGISTER,
    EH_EXPRESSION_REGISTER
};

static const struct eh_expression_operation {
    uint8_t first, last; /* opcodes */
    uint8_t pops, pushes;
    uint8_t operand;
} eh_expression_operations[] = {
    {0x06, 0x06, 1, 1, EH_EXPRESSION_NONE},         /* deref */
    {0x08, 0x09, 0, 1, 1},                          /* const1 */
    {0x0a, 0x0b, 0, 1, 2},                          /* const2 */
    {0x0c, 0x0d, 0, 1, 4},                          /* const4 */
    {0x0e, 0x0f, 0, 1, 8},                          /* const8 */
    {0x10, 0x11, 0, 1, EH_EXPRESSION_LEB},          /* constu, consts */
    {0x12, 0x12, 1, 2, EH_EXPRESSION_NONE},         /* dup */
    {0x13, 0x13, 1, 0, EH_EXPRESSION_NONE},         /* drop */
    {0x14, 0x14, 2, 3, EH_EXPRESSION_NONE},         /* over */
    {0x15, 0x15, 0, 1, EH_EXPRESSION_DEPTH},        /* pick */
    {0x16, 0x16, 2, 2, EH_EXPRESSION_NONE},         /* swap */
    {0x17, 0x17, 3, 3, EH_EXPRESSION_NONE},         /* rot */
    {0x19, 0x19, 1, 1, EH_EXPRESSION_NONE},         /* abs */
    {0x1a, 0x1a, 2, 1, EH_EXPRESSION_NONE},         /* and */
    {0x1c, 0x1c, 2, 1, EH_EXPRESSION_NONE},         /* minus */
    {0x1e, 0x1e, 2, 1, EH_EXPRESSION_NONE},         /* mul */
    {0x1f, 0x20, 1, 1, EH_EXPRESSION_NONE},         /* neg, not */
    {0x21, 0x22, 2, 1, EH_EXPRESSION_NONE},         /* or, plus */
    {0x23, 0x23, 1, 1, EH_EXPRESSION_LEB},          /* plus_uconst */
    {0x24, 0x27, 2, 1, EH_EXPRESSION_NONE},         /* shifts, xor */
    {0x29, 0x2e, 2, 1, EH_EXPRESSION_NONE},         /* comparisons */
    {0x30, 0x4f, 0, 1, EH_EXPRESSION_NONE},         /* literals */
    {0x70, 0x8f, 0, 1, EH_EXPRESSION_OWN_REGISTER}, /* breg */
    {0x92, 0x92, 0, 1, EH_EXPRESSION_REGISTER},     /* bregx */
    {0x94, 0x94, 1, 1, EH_EXPRESSION_WIDTH},        /* deref_size */
};

static const struct eh_expression_operation *eh_expression_find(uint64_t opcode)
{
    size_t count = sizeof eh_expression_operations / sizeof *eh_expression_operations;
    for (size_t i = 0; i < count; i++) {
        const struct eh_expression_operation *operation = &eh_expression_operations[i];
        if (opcode >= operation->first && opcode <= operation->last)
            return operation;
    }
    return NULL;
}

static bool eh_expression_register(const struct jscope_cpu *cpu, struct jscope_eh_input *in,
                                   uint64_t reg)
{
    jscope_eh_sleb(in);
    return reg < cpu->general_count || reg == cpu->also_known;
}

/* Reads an operation's operands, and says whether they are sound. */
static bool eh_expression_operands(const struct jscope_cpu *cpu, struct jscope_eh_input *in,
                                   const struct eh_expression_operation *operation, uint64_t opcode,
                                   unsigned depth)
{
    switch (operation->operand) {
    case EH_EXPRESSION_LEB:
        jscope_eh_uleb(in);
        return true;
    case EH_EXPRESSION_DEPTH: /* libgcc cannot pick the lowest value */
        return jscope_eh_number(in, 1) + 1 < depth;
    case EH_EXPRESSION_WIDTH: {
        uint64_t width = jscope_eh_number(in, 1);
        return width == 1 || width == 2 || width == 4 || width == 8;
    }
    case EH_EXPRESSION_OWN_REGISTER:
        return eh_expression_register(cpu, in, opcode - operation->first);
    case EH_EXPRESSION_REGISTER:
        return eh_expression_register(cpu, in, jscope_eh_uleb(in));
    default:
        jscope_eh_take(in, operation->operand);
        return true;
    }
}

const char *jscope_eh_check_expression(const struct jscope_cpu *cpu, struct jscope_eh_input in,
                                       unsigned depth)
{
    if (in.at == in.end)
        jscope_eh_fail(&in, "an expression is empty");
    while (jscope_eh_more(&in)) {
        uint64_t opcode = jscope_eh_number(&in, 1);
        const struct eh_expression_operation *operation = eh_expression_find(opcode);
        if (!operation)
            return "an expression branches, divides or has an unknown operation";
        if (!eh_expression_operands(cpu, &in, operation, opcode, depth))
            return "an expression has an impossible operand";
        if (depth < operation->pops || depth >= EH_EXPRESSION_MAX_DEPTH)
            return "an expression's stack runs over or dry";
        depth = depth - operation->pops + operation->pushes;
    }
    if (depth == 0)
        jscope_eh_fail(&in, "an expression leaves no result");
    return in.fault;
}
