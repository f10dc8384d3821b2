/* Has libdw interpret the tables of native and JIT code, and keeps each address's rule. */
#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

#include "base/index.h"
#include "base/memory.h"
#include "native/cfi.h"
#include "unwind/rules.h"

#define TABLES_MAX (16U << 20)

struct cached_rule {
    const void *owner; /* an image, or the tables of JIT code */
    uint64_t offset;
    struct unwind_rule *rule; /* NULL if there is none */
};

/* libdw takes tables only from an ELF file, so those of JIT code are wrapped in one. */
struct wrapper {
    Elf64_Ehdr header;
    Elf64_Shdr sections[3];
    char names[16];
    uint8_t eh_frame[];
};

struct unwinder {
    VEC(struct cached_rule) rules;
    struct index index;
    VEC(void *) owned;
};

struct unwinder *unwinder_new(void)
{
    (void)elf_version(EV_CURRENT);
    return xcalloc(1, sizeof(struct unwinder));
}

void unwinder_free(struct unwinder *unwinder)
{
    if (!unwinder)
        return;
    for (size_t i = 0; i < unwinder->owned.count; i++)
        free(unwinder->owned.items[i]);
    free(unwinder->owned.items);
    free(unwinder->rules.items);
    index_free(&unwinder->index);
    free(unwinder);
}

static void *keep(struct unwinder *unwinder, const void *data, size_t size)
{
    void *copy = memcpy(xmalloc(size), data, size);
    *vec_push(&unwinder->owned) = copy;
    return copy;
}

/* libdw gives every rule as an expression; the usual ones are made cheaper to apply. */
static struct unwind_step compile_step(struct unwinder *unwinder, const Dwarf_Op *ops, size_t count,
                                       bool is_value)
{
    if (count > 0 && ops[count - 1].atom == DW_OP_stack_value) {
        is_value = true;
        count--;
    }
    if (count == 0 || count > UINT8_MAX)
        return (struct unwind_step){.how = UNWIND_EXPRESSION}; /* which fails */
    if (ops[0].atom == DW_OP_call_frame_cfa &&
        (count == 1 || (count == 2 && ops[1].atom == DW_OP_plus_uconst)))
        return (struct unwind_step){.how = is_value ? UNWIND_VALUE : UNWIND_SAVED_AT,
                                    .offset = count == 2 ? (int64_t)ops[1].number : 0};
    if (count == 1 && ops[0].number < UNWIND_REGISTERS &&
        (ops[0].atom == DW_OP_regx || (ops[0].atom == DW_OP_bregx && is_value)))
        return (struct unwind_step){.how = UNWIND_REGISTER_PLUS,
                                    .base = (uint8_t)ops[0].number,
                                    .offset =
                                        ops[0].atom == DW_OP_bregx ? (int64_t)ops[0].number2 : 0};
    return (struct unwind_step){.how = is_value ? UNWIND_EXPRESSION : UNWIND_EXPRESSION_AT,
                                .op_count = (uint8_t)count,
                                .ops = keep(unwinder, ops, count * sizeof *ops)};
}

static bool compile_frame(struct unwinder *unwinder, const struct unwind_cpu *cpu,
                          Dwarf_Frame *frame, struct unwind_draft *draft)
{
    struct unwind_rule *rule = &draft->rule;
    Dwarf_Op room[3], *ops;
    size_t count;
    *rule = (struct unwind_rule){0};
    int return_register = dwarf_frame_info(frame, NULL, NULL, &rule->is_signal);
    if (return_register < 0 || return_register >= cpu->register_count ||
        dwarf_frame_cfa(frame, &ops, &count) != 0)
        return false;
    rule->return_register = (uint8_t)return_register;
    rule->cfa = compile_step(unwinder, ops, count, true);

    for (uint8_t number = 0; number < cpu->register_count; number++) {
        if (dwarf_frame_register(frame, number, room, &ops, &count) != 0)
            return false;
        if (count > 0) {
            draft->steps[rule->step_count] = compile_step(unwinder, ops, count, false);
            draft->steps[rule->step_count++].target = number;
        } else if (number == return_register) {
            /* Other undefined registers keep their values: libdw leaves rbx so by default. */
            rule->is_outermost = ops != NULL;
        }
    }
    return true;
}

static struct unwind_rule *keep_rule(struct unwinder *unwinder, struct unwind_draft *draft)
{
    size_t size = draft->rule.step_count * sizeof *draft->steps;
    draft->rule.steps = size ? keep(unwinder, draft->steps, size) : NULL;
    return keep(unwinder, &draft->rule, sizeof draft->rule);
}

/* A handler returns to the start of the trampoline, one byte past the address that is looked up. */
static bool is_sigreturn(const struct unwind_cpu *cpu, const struct unwind_place *place)
{
    uint8_t code[sizeof cpu->sigreturn];
    return native_read(place->image, place->offset + 1, code, cpu->sigreturn_size) &&
           memcmp(code, cpu->sigreturn, cpu->sigreturn_size) == 0;
}

static struct unwind_rule *native_rule(struct unwinder *unwinder, const struct unwind_cpu *cpu,
                                       const struct unwind_place *place)
{
    struct unwind_draft draft;
    if (native_machine(place->image) != cpu->machine)
        return NULL;
    if (is_sigreturn(cpu, place)) {
        unwind_signal_rule(cpu, &draft);
        return keep_rule(unwinder, &draft);
    }
    Dwarf_Frame *frame = native_frame_at(place->image, place->offset);
    bool found = frame && compile_frame(unwinder, cpu, frame, &draft);
    free(frame);
    if (!found && unwind_is_root(place)) {
        draft.rule = (struct unwind_rule){.is_outermost = true};
        found = true;
    }
    return found ? keep_rule(unwinder, &draft) : NULL;
}

/* Where the tables count as lying if the code is at 0: after it, rounded up to 8 bytes. Nothing is
 * there in the process, so it does not matter how tightly functions are packed. Some writers count
 * from elsewhere; if the first FDE then starts before the code, or has the code's length, it is
 * taken to start with the code. */
static uint64_t tables_address(const struct unwind_place *place, size_t size)
{
    uint64_t usual = (place->size + 7) & ~(uint64_t)7;
    uint32_t cie_size;
    int32_t fields[2]; /* the FDE's start, relative to that field, and its length */
    if (size < sizeof cie_size)
        return usual;
    memcpy(&cie_size, place->tables, sizeof cie_size);
    uint64_t at = (uint64_t)cie_size + 12;
    if (at + sizeof fields > size)
        return usual;
    memcpy(fields, place->tables + at, sizeof fields);
    uint64_t start = usual + at + (uint64_t)fields[0];
    bool is_misplaced = (int64_t)start < 0 || (uint64_t)fields[1] == place->size;
    return fields[1] > 0 && is_misplaced ? usual - start : usual;
}

static struct wrapper *wrap(const struct unwind_cpu *cpu, const struct unwind_place *place,
                            size_t size)
{
    const uint16_t one = 1;
    struct wrapper *wrapper = xmalloc(sizeof *wrapper + size);
    *wrapper = (struct wrapper){
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
                               *(const uint8_t *)&one ? ELFDATA2LSB : ELFDATA2MSB, EV_CURRENT},
                   .e_type = ET_EXEC,
                   .e_machine = cpu->machine,
                   .e_version = EV_CURRENT,
                   .e_shoff = offsetof(struct wrapper, sections),
                   .e_ehsize = sizeof(Elf64_Ehdr),
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = 3,
                   .e_shstrndx = 1},
        .sections[1] = {.sh_type = SHT_STRTAB,
                        .sh_offset = offsetof(struct wrapper, names),
                        .sh_size = sizeof wrapper->names},
        .sections[2] = {.sh_name = 1,
                        .sh_type = SHT_PROGBITS,
                        .sh_flags = SHF_ALLOC,
                        .sh_addr = tables_address(place, size),
                        .sh_offset = offsetof(struct wrapper, eh_frame),
                        .sh_size = size},
        .names = "\0.eh_frame",
    };
    memcpy(wrapper->eh_frame, place->tables, size);
    return wrapper;
}

static struct unwind_rule *jit_rule(struct unwinder *unwinder, const struct unwind_cpu *cpu,
                                    const struct unwind_place *place, uint64_t offset)
{
    size_t size = place->tables_size - place->header_size;
    struct wrapper *wrapper = wrap(cpu, place, size);
    Elf *elf = elf_memory((char *)wrapper, sizeof *wrapper + size);
    Dwarf_CFI *tables = elf ? dwarf_getcfi_elf(elf) : NULL;
    Dwarf_Frame *frame = NULL;
    struct unwind_draft draft;
    /* JIT code is always called by something, so a missing return address is a fault. */
    bool found = tables && dwarf_cfi_addrframe(tables, offset, &frame) == 0 &&
                 compile_frame(unwinder, cpu, frame, &draft) && !draft.rule.is_outermost;
    free(frame);
    (void)dwarf_cfi_end(tables);
    (void)elf_end(elf);
    free(wrapper);
    return found ? keep_rule(unwinder, &draft) : NULL;
}

const struct unwind_rule *unwind_table_rule(struct unwinder *unwinder, const struct unwind_cpu *cpu,
                                            const struct unwind_place *place, uint64_t address)
{
    bool is_jit = place->kind == UNWIND_JIT && place->tables &&
                  place->header_size < place->tables_size && place->tables_size <= TABLES_MAX;
    struct cached_rule wanted = {place->image, place->offset, NULL};
    if (is_jit)
        wanted = (struct cached_rule){place->tables, address - place->start, NULL};
    if (!wanted.owner)
        return NULL;

    uint64_t hash = hash_word((uintptr_t)wanted.owner, wanted.offset);
    struct index_probe probe = index_probe(&unwinder->index, hash);
    for (uint32_t id; index_next(&probe, &id);) {
        const struct cached_rule *cached = &unwinder->rules.items[id];
        if (cached->owner == wanted.owner && cached->offset == wanted.offset)
            return cached->rule;
    }
    wanted.rule =
        is_jit ? jit_rule(unwinder, cpu, place, wanted.offset) : native_rule(unwinder, cpu, place);
    index_add(&unwinder->index, hash, (uint32_t)unwinder->rules.count);
    *vec_push(&unwinder->rules) = wanted;
    return wanted.rule;
}
