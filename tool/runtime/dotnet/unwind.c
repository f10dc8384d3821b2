#include "runtime/dotnet/unwind.h"

enum operation {
    PUSH,
    ALLOCATE_LARGE,
    ALLOCATE_SMALL,
    SET_FRAME,
    SAVE,
    SAVE_FAR,
    SAVE_VECTOR = 8,
    SAVE_VECTOR_FAR,
    SET_FRAME_LARGE = 11 /* the runtime's own */
};

/* What one instruction of the prologue did. */
struct action {
    uint8_t end; /* the instruction's, as an offset */
    enum operation operation;
    enum walk_register subject;
    uint64_t amount;
};

/* By their numbers in instructions. */
static const enum walk_register registers[16] = {
    WALK_RAX, WALK_RCX, WALK_RDX, WALK_RBX, WALK_SP,  WALK_FP,  WALK_RSI, WALK_RDI,
    WALK_R8,  WALK_R9,  WALK_R10, WALK_R11, WALK_R12, WALK_R13, WALK_R14, WALK_R15};

static bool pop(struct walk *walk, enum walk_register subject)
{
    uint64_t sp = walk->registers[WALK_SP];
    walk->registers[WALK_SP] += 8;
    return walk_read(walk, sp, &walk->registers[subject]);
}

bool unwind_return(struct walk *walk)
{
    return pop(walk, WALK_PC);
}

/* ---- Epilogues, which the tables leave out ---- */

/* A jump ends an epilogue if it is a tail call. One through a register without REX.W is a switch.
 */
static bool is_exit(struct bytes code, uint64_t pc, struct range method, bool has_popped)
{
    uint8_t opcode = bytes_u8(&code), rex = (opcode & 0xf0) == 0x40 ? opcode : 0;
    if (rex)
        opcode = bytes_u8(&code);
    if (opcode == 0xe9) {
        uint64_t target = pc + 5 + (uint64_t)(int32_t)bytes_u32(&code);
        return !code.failed && (target < method.start || target >= method.end || has_popped);
    }
    uint8_t operand = bytes_u8(&code);
    return opcode == 0xc3 || (opcode == 0xff && (operand & 0x38) == 0x20 &&
                              (operand < 0xc0 || rex & 8 || has_popped));
}

/* Runs the rest of an epilogue up to its exit, if the pc is in one that has begun to pop. Before
 * the first pop the prologue's table still holds. */
static bool run_epilogue(struct walk *walk, struct range method, struct bytes code)
{
    uint64_t saved[WALK_REGISTERS];
    memcpy(saved, walk->registers, sizeof saved);
    bool readable = true, has_popped = false;
    for (size_t size = code.size;;) {
        struct bytes rest = code;
        unsigned high = bytes_accept(&rest, "\x41", 1) ? 8 : 0, opcode = bytes_u8(&rest);
        if ((opcode & 0xf8) == 0x58) {
            readable &= pop(walk, registers[high + opcode % 8]);
            has_popped = true;
            code = rest;
        } else if (has_popped && bytes_accept(&code, "\x48\x83\xc4", 3)) { /* add rsp, N */
            walk->registers[WALK_SP] += bytes_u8(&code);
        } else if (has_popped && bytes_accept(&code, "\x48\x81\xc4", 3)) {
            walk->registers[WALK_SP] += bytes_u32(&code);
        } else if (readable &&
                   is_exit(code, saved[WALK_PC] + size - code.size, method, has_popped)) {
            return true;
        } else {
            memcpy(walk->registers, saved, sizeof saved);
            return false;
        }
    }
}

/* ---- Prologues ---- */

static struct action take_action(struct bytes *codes, uint8_t frame)
{
    uint8_t end = bytes_u8(codes), both = bytes_u8(codes), detail = both >> 4;
    struct action action = {end, both % 16, registers[detail], 0};
    switch (action.operation) {
    case PUSH:
        break;
    case ALLOCATE_LARGE:
        action.amount = detail ? bytes_u32(codes) : 8U * bytes_u16(codes);
        break;
    case ALLOCATE_SMALL:
        action.amount = 8U * detail + 8;
        break;
    case SET_FRAME:
    case SET_FRAME_LARGE:
        action.amount = UINT64_C(16) * (both % 16 == SET_FRAME ? frame / 16U : bytes_u32(codes));
        action.operation = SET_FRAME;
        action.subject = registers[frame % 16];
        break;
    case SAVE:
    case SAVE_VECTOR:
        action.amount = 8U * bytes_u16(codes);
        break;
    case SAVE_FAR:
    case SAVE_VECTOR_FAR:
        action.amount = bytes_u32(codes);
        break;
    default:
        *codes = BYTES_FAILED;
    }
    return action;
}

static bool undo(struct walk *walk, struct action action)
{
    uint64_t *sp = &walk->registers[WALK_SP];
    switch (action.operation) {
    case PUSH:
        return pop(walk, action.subject);
    case ALLOCATE_LARGE:
    case ALLOCATE_SMALL:
        *sp += action.amount;
        return true;
    case SET_FRAME: /* the body may have moved sp, for `stackalloc` */
        *sp = walk->registers[action.subject] - action.amount;
        return true;
    case SAVE:
    case SAVE_FAR:
        return walk_read(walk, *sp + action.amount, &walk->registers[action.subject]);
    default:
        return true;
    }
}

bool unwind_info_is_sound(struct bytes info)
{
    return (bytes_u8(&info) & 0xe7) == 1; /* version 1, and not chained to another */
}

bool unwind_function(struct walk *walk, const struct runtime_function *function, struct bytes code)
{
    if (walk->interrupted && run_epilogue(walk, function->method, code))
        return unwind_return(walk);
    if (!unwind_info_is_sound(function->info))
        return false;
    struct bytes info = bytes_from(function->info, 2);
    uint8_t count = bytes_u8(&info), frame = bytes_u8(&info);
    uint64_t offset = walk->registers[WALK_PC] - function->start;
    struct bytes codes = bytes_take(&info, 2U * count); /* the last instruction's come first */
    while (codes.size) {
        struct action action = take_action(&codes, frame);
        if (action.end <= offset && !undo(walk, action))
            return false;
    }
    return !codes.failed && unwind_return(walk);
}
