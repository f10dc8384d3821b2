/* Machine code as text, for any supported CPU on any machine: Zydis for x86, else Capstone. */
#ifndef TOOL_ANNOTATE_DISASSEMBLE_H
#define TOOL_ANNOTATE_DISASSEMBLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum syntax {
    SYNTAX_INTEL,
    SYNTAX_ATT /* only x86 has two */
};

enum instruction_flow {
    FLOW_ONWARD,
    FLOW_JUMP,
    FLOW_CALL
};

struct instruction {
    uint32_t size;
    enum instruction_flow flow;
    /* Where a direct call or jump goes. In other instructions, a constant that may be an address. 0
     * if there is neither. */
    uint64_t target;
    char text[256];
};

struct disassembler;

/* Takes an ELF machine number, and gives NULL if it is not supported. */
struct disassembler *disassembler_new(uint32_t machine, enum syntax syntax);
void disassembler_free(struct disassembler *disassembler);

/* Decodes one instruction from `size` > 0 bytes. Bytes that are no instruction are shown as data,
 * so it never fails. */
void disassemble(struct disassembler *disassembler, const uint8_t *bytes, size_t size,
                 uint64_t address, struct instruction *instruction);

#endif
