#include "annotate/disassemble.h"

#include <Zydis/Zydis.h>
#include <capstone/capstone.h>
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"

struct disassembler {
    uint32_t machine;
    ZydisDecoder decoder;
    ZydisFormatter formatter;
    csh capstone;
    cs_insn *decoded; /* NULL on x86 */
};

static const struct capstone_cpu {
    uint32_t machine;
    cs_arch architecture;
    cs_mode mode;
} capstone_cpus[] = {
    {EM_AARCH64, CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN},
    {EM_ARM, CS_ARCH_ARM, CS_MODE_ARM},
    {EM_PPC64, CS_ARCH_PPC, CS_MODE_64},
    {EM_S390, CS_ARCH_SYSZ, CS_MODE_BIG_ENDIAN},
#if CS_API_MAJOR >= 5
    {EM_RISCV, CS_ARCH_RISCV, CS_MODE_RISCV64 | CS_MODE_RISCVC},
#endif
};

static bool start_zydis(struct disassembler *disassembler, enum syntax syntax)
{
    static const struct {
        ZydisFormatterProperty property;
        int value;
    } settings[] = {
        {ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE},
        {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED},
    };
    bool wide = disassembler->machine == EM_X86_64;
    if (ZYAN_FAILED(
            ZydisDecoderInit(&disassembler->decoder,
                             wide ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
                             wide ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32)) ||
        ZYAN_FAILED(ZydisFormatterInit(&disassembler->formatter,
                                       syntax == SYNTAX_ATT ? ZYDIS_FORMATTER_STYLE_ATT
                                                            : ZYDIS_FORMATTER_STYLE_INTEL)))
        return false;
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        (void)ZydisFormatterSetProperty(&disassembler->formatter, settings[i].property,
                                        (ZyanUPointer)settings[i].value);
    return true;
}

static bool start_capstone(struct disassembler *disassembler)
{
    for (size_t i = 0; i < COUNT_OF(capstone_cpus); i++) {
        const struct capstone_cpu *cpu = &capstone_cpus[i];
        if (cpu->machine != disassembler->machine ||
            cs_open(cpu->architecture, cpu->mode, &disassembler->capstone) != CS_ERR_OK)
            continue;
        (void)cs_option(disassembler->capstone, CS_OPT_DETAIL, CS_OPT_ON);
        disassembler->decoded = cs_malloc(disassembler->capstone);
        return disassembler->decoded != NULL;
    }
    return false;
}

struct disassembler *disassembler_new(uint32_t machine, enum syntax syntax)
{
    struct disassembler *disassembler = xcalloc(1, sizeof *disassembler);
    disassembler->machine = machine;
    bool is_x86 = machine == EM_X86_64 || machine == EM_386;
    if (is_x86 ? start_zydis(disassembler, syntax) : start_capstone(disassembler))
        return disassembler;
    disassembler_free(disassembler);
    return NULL;
}

void disassembler_free(struct disassembler *disassembler)
{
    if (!disassembler)
        return;
    if (disassembler->decoded)
        cs_free(disassembler->decoded, 1);
    if (disassembler->capstone)
        (void)cs_close(&disassembler->capstone);
    free(disassembler);
}

static uint64_t x86_target(const ZydisDecodedInstruction *decoded,
                           const ZydisDecodedOperand *operands, uint64_t address)
{
    ZyanU64 target;
    for (size_t i = 0; i < decoded->operand_count_visible; i++) {
        const ZydisDecodedOperand *operand = &operands[i];
        bool is_immediate = operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
        if (is_immediate && !operand->imm.is_relative)
            return decoded->mnemonic == ZYDIS_MNEMONIC_MOV ? operand->imm.value.u : 0;
        if ((is_immediate || decoded->mnemonic == ZYDIS_MNEMONIC_LEA) &&
            ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(decoded, operand, address, &target)))
            return target;
    }
    return 0;
}

static bool decode_x86(struct disassembler *disassembler, const uint8_t *bytes, size_t size,
                       uint64_t address, struct instruction *instruction)
{
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (ZYAN_FAILED(
            ZydisDecoderDecodeFull(&disassembler->decoder, bytes, size, &decoded, operands)) ||
        ZYAN_FAILED(ZydisFormatterFormatInstruction(
            &disassembler->formatter, &decoded, operands, decoded.operand_count_visible,
            instruction->text, sizeof instruction->text, address, NULL)))
        return false;
    instruction->size = decoded.length;
    instruction->target = x86_target(&decoded, operands, address);
    if (decoded.meta.category == ZYDIS_CATEGORY_CALL)
        instruction->flow = FLOW_CALL;
    else if (decoded.meta.category == ZYDIS_CATEGORY_COND_BR ||
             decoded.meta.category == ZYDIS_CATEGORY_UNCOND_BR)
        instruction->flow = FLOW_JUMP;
    return true;
}

static void find_aarch64_flow(const struct disassembler *disassembler,
                              struct instruction *instruction)
{
    const cs_insn *decoded = disassembler->decoded;
    const cs_arm64 *detail = &decoded->detail->arm64;
    if (decoded->id == ARM64_INS_BL || decoded->id == ARM64_INS_BLR)
        instruction->flow = FLOW_CALL;
    else if (cs_insn_group(disassembler->capstone, decoded, CS_GRP_JUMP))
        instruction->flow = FLOW_JUMP;
    if ((instruction->flow != FLOW_ONWARD || decoded->id == ARM64_INS_ADR) &&
        detail->op_count > 0 && detail->operands[detail->op_count - 1].type == ARM64_OP_IMM)
        instruction->target = (uint64_t)detail->operands[detail->op_count - 1].imm;
}

static bool decode_other(struct disassembler *disassembler, const uint8_t *bytes, size_t size,
                         uint64_t address, struct instruction *instruction)
{
    cs_insn *decoded = disassembler->decoded;
    if (!cs_disasm_iter(disassembler->capstone, &bytes, &size, &address, decoded))
        return false;
    instruction->size = decoded->size;
    (void)snprintf(instruction->text, sizeof instruction->text, "%s%s%s", decoded->mnemonic,
                   decoded->op_str[0] ? " " : "", decoded->op_str);
    if (disassembler->machine == EM_AARCH64)
        find_aarch64_flow(disassembler, instruction);
    return true;
}

void disassemble(struct disassembler *disassembler, const uint8_t *bytes, size_t size,
                 uint64_t address, struct instruction *instruction)
{
    *instruction = (struct instruction){.size = 1};
    if (disassembler->decoded ? decode_other(disassembler, bytes, size, address, instruction)
                              : decode_x86(disassembler, bytes, size, address, instruction))
        return;
    uint32_t machine = disassembler->machine;
    bool has_words = machine == EM_AARCH64 || machine == EM_ARM || machine == EM_PPC64;
    if (has_words && size >= 4) {
        instruction->size = 4;
        (void)snprintf(instruction->text, sizeof instruction->text, ".inst 0x%02x%02x%02x%02x",
                       bytes[3], bytes[2], bytes[1], bytes[0]);
    } else {
        (void)snprintf(instruction->text, sizeof instruction->text, ".byte 0x%02x", bytes[0]);
    }
}
