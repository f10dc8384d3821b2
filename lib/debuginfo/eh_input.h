/* Reading an untrusted .eh_frame: a cursor over its bytes, and the checks of its programs and
 * expressions. A "fault" is a text that says what is wrong with it. */
#ifndef JSCOPE_DEBUGINFO_EH_INPUT_H
#define JSCOPE_DEBUGINFO_EH_INPUT_H

#include "debuginfo/cfi_state.h"
#include "debuginfo/dwarf.h"

/* A cursor over untrusted bytes. Its first fault sticks, and from then on it reads zeros. */
struct jscope_eh_input {
    const unsigned char *at, *end;
    const char *fault;
    uint64_t shift; /* from where the bytes are, to where relative pointers count from */
};

void jscope_eh_fail(struct jscope_eh_input *in, const char *fault);

static inline bool jscope_eh_more(const struct jscope_eh_input *in)
{
    return !in->fault && in->at < in->end;
}

uint64_t jscope_eh_number(struct jscope_eh_input *in, size_t size);
uint64_t jscope_eh_uleb(struct jscope_eh_input *in);
int64_t jscope_eh_sleb(struct jscope_eh_input *in);

/* Follows no indirection. As in unwinders, a stored 0 is a null pointer in any encoding. */
uint64_t jscope_eh_pointer(struct jscope_eh_input *in, uint8_t encoding);

/* Takes the next `size` bytes as a cursor of their own. */
struct jscope_eh_input jscope_eh_take(struct jscope_eh_input *in, uint64_t size);

struct jscope_eh_cie {
    uint64_t code_factor;
    int64_t data_factor;
    bool has_data; /* its FDEs give the size of their augmentation */
    uint8_t code_encoding, lsda_encoding;
    uint32_t flags; /* JSCOPE_FRAME_* */
    uint64_t personality;
    struct jscope_eh_input program;
};

struct jscope_eh_fde {
    uint64_t start, length, lsda;
    struct jscope_eh_input program;
};

/* Runs a CIE's program and then an FDE's, and writes what holds in the writer's code. The FDE must
 * overlap that code. Gives a fault, or NULL. */
const char *jscope_eh_run(struct jscope_cfi_writer *writer, const struct jscope_eh_cie *cie,
                          const struct jscope_eh_fde *fde);

/* Gives the fault of an expression that starts with `depth` values on its stack, or NULL. */
const char *jscope_eh_check_expression(const struct jscope_cpu *cpu, struct jscope_eh_input in,
                                       unsigned depth);

#endif
