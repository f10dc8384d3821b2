#include "runtime/node/instructions.h"

#include <Zydis/Zydis.h>
#include <string.h>

#include "base/memory.h"

enum { /* as instructions number them */
    RSP = 4,
    RBP = 5,
    RDI = 7,
    R10 = 10,
    REGISTERS = 16,
    IN_MEMORY = REGISTERS
};

typedef ZydisDecodedInstruction instruction;

static bool decode(const uint8_t *code, size_t size, size_t at, instruction *decoded)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
    return at < size && ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code + at,
                                                                   size - at, decoded));
}

static unsigned reg_operand(const instruction *decoded)
{
    return (unsigned)(decoded->raw.modrm.reg | decoded->raw.rex.R << 3);
}

static unsigned rm_operand(const instruction *decoded)
{
    return decoded->raw.modrm.mod == 3 ? (unsigned)(decoded->raw.modrm.rm | decoded->raw.rex.B << 3)
                                       : IN_MEMORY;
}

/* The register of a push or pop, or IN_MEMORY. */
static unsigned stack_operand(const instruction *decoded)
{
    return (decoded->opcode & 0xf0) == 0x50
               ? (unsigned)((decoded->opcode & 7) | decoded->raw.rex.B << 3)
               : IN_MEMORY;
}

/* Of a mov, lea, add, sub or and. In the forms with two operands, bit 1 gives their direction. */
static void operands_of(const instruction *decoded, unsigned *target, unsigned *source)
{
    *target = *source = IN_MEMORY;
    if (!(decoded->attributes & ZYDIS_ATTRIB_HAS_MODRM) ||
        decoded->opcode_map != ZYDIS_OPCODE_MAP_DEFAULT || !decoded->raw.rex.W)
        return;
    if (decoded->raw.imm[0].size) {
        *target = rm_operand(decoded);
        return;
    }
    bool to_reg = decoded->opcode & 2 || decoded->mnemonic == ZYDIS_MNEMONIC_LEA;
    *target = to_reg ? reg_operand(decoded) : rm_operand(decoded);
    *source = to_reg ? rm_operand(decoded) : reg_operand(decoded);
}

/* ---- Following the code ---- */

/* One way through the code, as the changes that it makes to the stack. */
struct path {
    size_t at;
    int64_t height;                      /* rsp, less what it was at the start */
    bool lost;                           /* the height is unknown */
    struct x64_return pushed;            /* what is on top, if the path pushed a register last */
    struct x64_return values[REGISTERS]; /* where each register's value was at the start */
};

static const struct x64_return unknown = {X64_UNKNOWN, 0}, in_frame = {X64_IN_FRAME, 0};

static struct x64_return top_of(const struct path *path, int64_t above)
{
    int64_t height = path->height + above;
    if (above == 0 && path->pushed.place != X64_UNKNOWN)
        return path->pushed;
    return path->lost || height < 0 || height > INT32_MAX
               ? unknown
               : (struct x64_return){X64_ON_STACK, (uint32_t)height};
}

static void move_stack(struct path *path, int64_t distance)
{
    path->height += distance;
    path->pushed = unknown;
}

/* True if the instruction settles it. */
static bool follow_arithmetic(struct path *path, const instruction *decoded,
                              struct x64_return *found)
{
    unsigned target, source;
    operands_of(decoded, &target, &source);
    bool is_move = decoded->mnemonic == ZYDIS_MNEMONIC_MOV;
    bool is_add = decoded->mnemonic == ZYDIS_MNEMONIC_ADD;
    if (target == RBP || (target == RSP && source == RBP)) {
        *found = is_move && target == RBP && source == RSP ? top_of(path, 8) : in_frame;
        return true;
    }
    if (target != RSP)
        return false;
    if (decoded->raw.imm[0].size && (is_add || decoded->mnemonic == ZYDIS_MNEMONIC_SUB)) {
        move_stack(path, is_add ? decoded->raw.imm[0].value.s : -decoded->raw.imm[0].value.s);
    } else {
        move_stack(path, 0);
        path->lost = true;
    }
    return false;
}

static bool follow_stack(struct path *path, const instruction *decoded, struct x64_return *found)
{
    unsigned operand = stack_operand(decoded);
    *found = in_frame;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
        move_stack(path, -8);
        if (operand != IN_MEMORY)
            path->pushed = path->values[operand];
        return false;
    case ZYDIS_MNEMONIC_POP:
        if (operand != IN_MEMORY)
            path->values[operand] = top_of(path, 0);
        move_stack(path, 8);
        return operand == RBP;
    case ZYDIS_MNEMONIC_RET:
        *found = top_of(path, 0);
        return true;
    case ZYDIS_MNEMONIC_CALL:
    case ZYDIS_MNEMONIC_LEAVE:
        return true;
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_LEA:
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_AND:
        return follow_arithmetic(path, decoded, found);
    default:
        return false;
    }
}

/* The paths that were passed by, for when one runs into a loop or a trap. */
struct search {
    struct path others[8];
    size_t other_count;
    size_t targets[32];
    size_t target_count;
};

static bool is_new_target(struct search *search, size_t target)
{
    for (size_t i = 0; i < search->target_count; i++)
        if (search->targets[i] == target)
            return false;
    if (search->target_count == COUNT_OF(search->targets))
        return false;
    search->targets[search->target_count++] = target;
    return true;
}

/* V8 jumps through a table by r10, or by an indexed address. */
static bool is_table_jump(const instruction *decoded)
{
    return rm_operand(decoded) == R10 ||
           (decoded->attributes & ZYDIS_ATTRIB_HAS_SIB && decoded->raw.sib.scale == 3);
}

/* Only a write barrier is called without a frame. It leaves the stack as it was, and pops or a jump
 * follow it. */
static bool may_call_barrier(const instruction *decoded, const uint8_t *code, size_t size,
                             size_t after)
{
    instruction next;
    return decoded->mnemonic == ZYDIS_MNEMONIC_CALL && decode(code, size, after, &next) &&
           (next.mnemonic == ZYDIS_MNEMONIC_POP || next.mnemonic == ZYDIS_MNEMONIC_JMP);
}

struct x64_return x64_find_return(const uint8_t *code, size_t size, size_t at, unsigned steps,
                                  bool tail_calls)
{
    static const uint8_t dwarf_numbers[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    struct search search;
    search.other_count = search.target_count = 0;
    struct path path = {.at = at, .pushed = unknown};
    for (size_t i = 0; i < REGISTERS; i++)
        path.values[i] = (struct x64_return){X64_IN_REGISTER, dwarf_numbers[i]};

    while (steps-- > 0) {
        instruction decoded;
        struct x64_return found;
        bool goes_on = decode(code, size, path.at, &decoded) &&
                       decoded.mnemonic != ZYDIS_MNEMONIC_INT3 &&
                       decoded.mnemonic != ZYDIS_MNEMONIC_UD2;
        if (goes_on) {
            path.at += decoded.length;
            if (tail_calls && may_call_barrier(&decoded, code, size, path.at))
                continue;
            if (follow_stack(&path, &decoded, &found))
                return found;
            bool is_relative = decoded.raw.imm[0].is_relative;
            size_t target = is_relative ? path.at + (size_t)decoded.raw.imm[0].value.s : size;
            if (decoded.mnemonic == ZYDIS_MNEMONIC_JMP) {
                if (target >= size && tail_calls && (is_relative || !is_table_jump(&decoded)))
                    return top_of(&path, 0);
                goes_on = target < size && is_new_target(&search, target);
                path.at = target;
            } else if (target > path.at && target < size &&
                       search.other_count < COUNT_OF(search.others)) {
                search.others[search.other_count] = path;
                search.others[search.other_count++].at = target;
            }
        }
        if (!goes_on && search.other_count == 0)
            break;
        if (!goes_on)
            path = search.others[--search.other_count];
    }
    return unknown;
}

/* ---- Single instructions ---- */

uint32_t x64_first_call_end(const uint8_t *code, size_t size)
{
    instruction decoded;
    for (size_t at = 0; decode(code, size, at, &decoded); at += decoded.length)
        if (decoded.mnemonic == ZYDIS_MNEMONIC_CALL)
            return (uint32_t)(at + decoded.length);
    return 0;
}

bool x64_ends_with_call(const uint8_t bytes[8])
{
    instruction decoded;
    for (size_t at = 1; at < 7; at++)
        if (decode(bytes, 8, at, &decoded) && decoded.mnemonic == ZYDIS_MNEMONIC_CALL &&
            at + decoded.length == 8)
            return true;
    return false;
}

uint32_t x64_first_counter(const uint8_t *code, size_t size)
{
    instruction decoded;
    for (size_t at = 0; decode(code, size, at, &decoded); at += decoded.length) {
        bool adds_one = decoded.mnemonic == ZYDIS_MNEMONIC_INC ||
                        (decoded.mnemonic == ZYDIS_MNEMONIC_ADD && decoded.raw.imm[0].value.u == 1);
        if (adds_one && !decoded.raw.rex.W && decoded.raw.modrm.mod == 2 &&
            decoded.raw.disp.value > 0)
            return (uint32_t)decoded.raw.disp.value;
    }
    return 0;
}

uint32_t x64_first_addend(const uint8_t *code, size_t size)
{
    instruction decoded;
    for (size_t at = 0; decode(code, size, at, &decoded); at += decoded.length)
        if (decoded.mnemonic == ZYDIS_MNEMONIC_ADD && rm_operand(&decoded) == RDI)
            return (uint32_t)decoded.raw.imm[0].value.u;
    return 0;
}
