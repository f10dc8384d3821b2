/* Erlang's BEAM, with its JIT. */
#include "runtime/names.h"
#include "runtime/runtime.h"

/* Erlang: `MODULE:FUNCTION/ARITY`, after a `$` in maps, and with a suffix on its prologue. */
static bool split_erlang(struct name_parts *parts)
{
    struct name_span function = parts->function;
    span_take_prefix(&function, "$");
    span_take_suffix(&function, "-CodeInfoPrologue");
    struct name_span rest = function;
    uint32_t arity = 0;
    if (!span_take_number(&rest, '/', &arity) || !span_find(rest, ":") || span_find(rest, ": "))
        return false;
    parts->function = function;
    parts->tier = span_of("BeamAsm");
    return true;
}

static const struct name_prefix prefixes[] = {
    {"global::", "Stub", JITSCOPE_KIND_STUB, NULL},
    {"$global::", "Stub", JITSCOPE_KIND_STUB, NULL},
    {0},
};

static const struct name_style names = {prefixes, split_erlang};

const struct runtime erlang_runtime = {
    .name = "Erlang",
    .names = &names,
    .files = {"beam.smp", "beam.*.smp"},
    .stack_root = "normal_exit",
    .settings =
        {
            /* An emulator without the JIT refuses to start with this flag. */
            {"ERL_AFLAGS", "+JPperf true", .merge = RUNTIME_OPTIONS, .unless = "-emu_flavor",
             .proof = {"erl", "../erts-*/bin/beam.smp", .text = "jit-%d.dump"}},
        },
    .unnamed_remedy = "start erl with +JPperf true",
    .stack_remedy = "start erl, of OTP 25 or later, with +JPperf true, and record with "
                    "--call-graph fp",
};
