#include "debuginfo/eh_input.h"

void jscope_eh_fail(struct jscope_eh_input *in, const char *fault)
{
    if (!in->fault)
        in->fault = fault;
}

struct jscope_eh_input jscope_eh_take(struct jscope_eh_input *in, uint64_t size)
{
    if (size > (size_t)(in->end - in->at))
        jscope_eh_fail(in, "it is cut short");
    struct jscope_eh_input part = {in->at, in->at + (in->fault ? 0 : size), in->fault, in->shift};
    in->at = part.end;
    return part;
}

/* Both CPUs are little-endian. */
uint64_t jscope_eh_number(struct jscope_eh_input *in, size_t size)
{
    struct jscope_eh_input bytes = jscope_eh_take(in, size);
    uint64_t value = 0;
    while (bytes.end > bytes.at)
        value = value << 8 | *--bytes.end;
    return value;
}

static uint64_t eh_input_extend(uint64_t value, unsigned bits)
{
    return bits < 64 && value >> (bits - 1) ? value | UINT64_MAX << bits : value;
}

static uint64_t eh_input_leb(struct jscope_eh_input *in, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = jscope_eh_number(in, 1);
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return is_signed ? eh_input_extend(value, shift + 7) : value;
    }
    jscope_eh_fail(in, "a number has more than 64 bits");
    return 0;
}

uint64_t jscope_eh_uleb(struct jscope_eh_input *in)
{
    return eh_input_leb(in, false);
}

int64_t jscope_eh_sleb(struct jscope_eh_input *in)
{
    return (int64_t)eh_input_leb(in, true);
}

uint64_t jscope_eh_pointer(struct jscope_eh_input *in, uint8_t encoding)
{
    static const uint8_t sizes[] = {[JSCOPE_POINTER_WORD] = 8,
                                    [JSCOPE_POINTER_2] = 2,
                                    [JSCOPE_POINTER_4] = 4,
                                    [JSCOPE_POINTER_8] = 8};
    unsigned form = encoding & JSCOPE_POINTER_SIZE_MASK, base = encoding & JSCOPE_POINTER_BASE_MASK;
    bool is_signed = encoding & JSCOPE_POINTER_SIGNED;
    if (form > JSCOPE_POINTER_8 || base > JSCOPE_POINTER_FROM_HERE) {
        jscope_eh_fail(in, "a pointer is neither absolute nor relative to its own place");
        return 0;
    }
    uint64_t here = (uintptr_t)in->at + in->shift, value;
    if (form == JSCOPE_POINTER_LEB)
        value = eh_input_leb(in, is_signed);
    else if (is_signed)
        value = eh_input_extend(jscope_eh_number(in, sizes[form]), 8u * sizes[form]);
    else
        value = jscope_eh_number(in, sizes[form]);
    return base && value ? here + value : value;
}
