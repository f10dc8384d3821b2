/* Erlang's BEAM, with its JIT. */
#include "runtime/runtime.h"

const struct runtime erlang_runtime = {
    .name = "Erlang",
    .files = {"beam.smp", "beam.*.smp"},
    .stack_root = "normal_exit",
    .settings =
        {
            /* An emulator without the JIT refuses to start with this flag. */
            {"ERL_AFLAGS", "+JPperf true", .merge = RUNTIME_OPTIONS, .unless = "-emu_flavor",
             .proof = {"erl", "../erts-*/bin/beam.smp", "jit-%d.dump", 0}},
        },
    .unnamed_remedy = "start erl with +JPperf true, or under `jitscope record`, which sets it",
    .stack_remedy = "start erl, of OTP 25 or later, with +JPperf true, and record with "
                    "--call-graph fp",
};
