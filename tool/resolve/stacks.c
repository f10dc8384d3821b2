/* Resolves each sample to a stack, with the mappings and code of its own time. */
#include <elf.h>
#include <linux/perf_event.h>
#include <string.h>

#include "base/terminal.h"
#include "resolve/evidence.h"

enum {
    PROGRESS_STEP = 1024
};

/* The sample in hand. */
struct moment {
    struct recording *recording;
    uint32_t process;
    uint64_t time; /* on the clock of the process's code */
};

static enum space space_of(uint64_t context)
{
    if (context == PERF_CONTEXT_USER)
        return SPACE_USER;
    return context == PERF_CONTEXT_KERNEL ? SPACE_KERNEL : SPACE_GUEST;
}

static void collect_callers(struct recording *recording, const struct chain *chain)
{
    const uint64_t *words = recording->queue.words.items + chain->words;
    enum space space = space_of(chain->context);
    bool interrupted = false; /* the next address is where a context stopped, not a return */
    recording->callers.count = 0;
    for (size_t i = 0; i < chain->length; i++) {
        /* No context follows the user's, so there such a word is junk from a broken stack. */
        if (i > 0 && space == SPACE_USER && words[i] >= PERF_CONTEXT_MAX &&
            words[i] != PERF_CONTEXT_USER)
            break;
        if (words[i] >= PERF_CONTEXT_MAX)
            space = space_of(words[i]);
        else if (words[i])
            *vec_push(&recording->callers) = (struct caller){words[i] - !interrupted, space};
        interrupted = words[i] >= PERF_CONTEXT_MAX;
    }
}

/* The walker ends a chain with the user's context, once more than the number of how it ended. */
static enum unwind_end end_of_walk(struct recording *recording, const struct chain *chain)
{
    const uint64_t *words = recording->queue.words.items + chain->words;
    size_t count = 0;
    while (count < chain->length && words[chain->length - 1 - count] == PERF_CONTEXT_USER)
        count++;
    bool follows_user_frame =
        chain->context == PERF_CONTEXT_USER ||
        (recording->callers.count &&
         recording->callers.items[recording->callers.count - 1].space == SPACE_USER);
    if (count == 0 || count > UNWIND_END_COUNT || !follows_user_frame)
        return UNWIND_WHOLE;
    recording->walked = true;
    return (enum unwind_end)(count - 1);
}

static void locate_for_unwinder(void *context, uint64_t address, struct unwind_place *place)
{
    const struct moment *moment = context;
    struct location location =
        recording_locate(moment->recording, moment->process, address, moment->time);
    place->kind = location.cause == CAUSE_UNMAPPED ? UNWIND_NOWHERE : UNWIND_ANONYMOUS;
    if (location.file != MAPPING_ANONYMOUS) {
        place->kind = UNWIND_NATIVE;
        place->image = recording_image(moment->recording, location.file);
        place->offset = location.offset;
    }
    if (location.code)
        unwind_place_code(location.code, place);
}

/* A stream, or a file whose recorder was killed, is taken to come from our own kind of CPU. */
static uint16_t machine_of(const struct profile *profile)
{
#if defined(__aarch64__)
    return profile->machine ? profile->machine : EM_AARCH64;
#else
    return profile->machine ? profile->machine : EM_X86_64;
#endif
}

bool recording_hides_caller(const struct profile *profile, struct unwinder *unwinder,
                            const struct profile_frame *frame)
{
    if (!frame->code || frame->inlined || !(frame->code->flags & CODE_HAS_UNWINDING))
        return false;
    struct unwind_place place = {0};
    unwind_place_code(frame->code, &place);
    return unwind_lacks_frame(unwinder, machine_of(profile), &place, frame->address);
}

/* Replaces the user part of the callers, unless frame pointers got further. */
static void unwind_callers(struct moment *moment, const struct chain *chain)
{
    struct recording *recording = moment->recording;
    const uint64_t *registers = recording->queue.words.items + chain->words + chain->length;
    struct unwind_sample sample = {
        .machine = machine_of(&recording->profile),
        .abi = chain->abi,
        .register_mask = recording->info->events.items[chain->event].user_registers,
        .registers = registers,
        .stack = registers + chain->register_count,
        .stack_size = chain->stack_size,
    };
    if (!recording->unwinder)
        recording->unwinder = unwinder_new();
    if (!recording->unwound)
        recording->unwound = xmalloc(sizeof *recording->unwound);
    const struct unwind_stack *unwound = recording->unwound;
    unwind(recording->unwinder, &sample, locate_for_unwinder, moment, recording->unwound);

    size_t inner = 0, own = chain->context == PERF_CONTEXT_USER;
    while (inner < recording->callers.count && recording->callers.items[inner].space != SPACE_USER)
        inner++;
    if (unwound->end != UNWIND_WHOLE && recording->callers.count > inner &&
        recording->callers.count - inner + own > unwound->count)
        return;
    recording->unwind_ends[unwound->end]++;
    recording->callers.count = inner;
    for (size_t i = own; i < unwound->count; i++)
        *vec_push(&recording->callers) = (struct caller){unwound->addresses[i], SPACE_USER};
}

static uint32_t extend(struct profile *profile, uint32_t stack, const struct site *site)
{
    for (uint32_t i = 0; i < site->frame_count; i++)
        stack = profile_add_stack(profile, stack, site->first_frame + i);
    return stack;
}

static void resolve_chain(struct moment *moment, struct chain *chain)
{
    struct recording *recording = moment->recording;
    collect_callers(recording, chain);
    chain->end = (uint8_t)end_of_walk(recording, chain);
    if (chain->abi)
        unwind_callers(moment, chain);
    chain->stack =
        chain->end == UNWIND_WHOLE ? PROFILE_NONE : recording_cut_stack(recording, moment->process);
    chain->validity =
        (struct validity){0, UINT64_MAX, recording->states.items[moment->process].generation};
    for (size_t i = recording->callers.count; i-- > 0;) {
        const struct caller *caller = &recording->callers.items[i];
        const struct site *site = recording_site(recording, moment->process, caller->space,
                                                 caller->address, moment->time);
        validity_narrow(&chain->validity, site->validity.from, site->validity.until);
        /* Where the chain of frame pointers ends, the kernel goes on to read junk. */
        if (chain->stack != PROFILE_NONE || site->cause != CAUSE_UNMAPPED)
            chain->stack = extend(&recording->profile, chain->stack, site);
    }
}

/* Builtins and stubs work for their caller. So does an interpreter, but only if the function that
 * it runs has a frame: else the next one is some compiled function further out. */
static uint32_t nearest_jit_frame(const struct profile *profile, uint32_t stack)
{
    uint32_t interpreter = PROFILE_NONE;
    for (uint32_t at = stack; at != PROFILE_NONE; at = profile->stacks.items[at].caller) {
        const struct profile_symbol *symbol = profile_stack_symbol(profile, at);
        if (symbol->kind != FRAME_JIT || symbol->role == ROLE_HELPER)
            continue;
        if (symbol->role == ROLE_INTERPRETER) {
            interpreter = interpreter == PROFILE_NONE ? at : interpreter;
            continue;
        }
        bool is_run = interpreter == PROFILE_NONE ||
                      code_address_is_made_up(profile_stack_frame(profile, at)->address) ||
                      symbol->tier == profile_stack_symbol(profile, interpreter)->tier;
        return is_run ? at : interpreter;
    }
    return interpreter == PROFILE_NONE ? stack : interpreter;
}

/* perf adds modifiers to names, as in "cycles:u". */
bool recording_event_matches(const char *name, const char *wanted)
{
    size_t length = strlen(wanted);
    return strncmp(name, wanted, length) == 0 && strchr(":/", name[length]);
}

static bool selected(const struct recording *recording, const struct queued_sample *sample,
                     const struct chain *chain)
{
    const struct recording_options *options = &recording->options;
    const struct profile *profile = &recording->profile;
    uint64_t elapsed = sample->time - profile->start_time;
    if (elapsed < options->from || (options->until && elapsed >= options->until))
        return false;
    if (options->event &&
        !recording_event_matches(profile->events.items[chain->event].name, options->event))
        return false;
    if (options->thread_name &&
        strcmp(options->thread_name, profile->threads.items[sample->thread].name) != 0)
        return false;
    return recording_ids_select(&options->pids, chain->pid) &&
           recording_ids_select(&options->tids, chain->tid);
}

static void play_sample(struct recording *recording, const struct queued_sample *sample)
{
    struct profile *profile = &recording->profile;
    struct chain *chain = &recording->queue.chains.items[sample->chain];
    if (!selected(recording, sample, chain))
        return;
    uint32_t process = profile->threads.items[sample->thread].process;
    struct moment moment = {recording, process,
                            recording_code_time(recording, process, sample->time)};
    if (!validity_holds(&chain->validity, recording->states.items[process].generation, moment.time))
        resolve_chain(&moment, chain);
    const struct site *site =
        recording_site(recording, process, space_of(chain->context), sample->ip, moment.time);
    uint32_t stack = extend(profile, chain->stack, site);
    recording->unwind_ends[chain->end] += chain->end != UNWIND_WHOLE;
    *vec_push(&profile->samples) = (struct profile_sample){
        .time = sample->time,
        .weight = sample->weight ? sample->weight : 1,
        .stack = recording->options.credit_jit ? nearest_jit_frame(profile, stack) : stack,
        .thread = sample->thread & (PROFILE_MAX_THREADS - 1),
        .event = chain->event & (PROFILE_MAX_EVENTS - 1),
    };
}

static void play_change(struct recording *recording, const struct queued_change *queued)
{
    const struct perfdata_change *change = &queued->change;
    if (change->type == PERFDATA_MAP && !change->kernel) {
        recording_add_mapping(recording, queued);
    } else if (change->type == PERFDATA_FORK && change->pid != change->parent_pid) {
        struct process_state *states = recording->states.items;
        uint32_t parent = recording->profile.processes.items[queued->process].parent;
        states[queued->process].mappings = mappings_fork(&states[parent].mappings);
    }
}

void recording_play_samples(struct recording *recording)
{
    const struct queue *queue = &recording->queue;
    size_t next = 0;
    vec_reserve(&recording->profile.samples, queue->samples.count);
    for (size_t i = 0; i < queue->samples.count; i++) {
        const struct queued_sample *sample = &queue->samples.items[i];
        while (next < queue->changes.count &&
               queue->changes.items[next].change.time <= sample->time)
            play_change(recording, &queue->changes.items[next++]);
        queue_prefetch(queue, i);
        play_sample(recording, sample);
        if (i % PROGRESS_STEP == 0 && recording->last_batch)
            terminal_progress("naming samples", i, queue->samples.count);
    }
    while (next < queue->changes.count)
        play_change(recording, &queue->changes.items[next++]);
}
