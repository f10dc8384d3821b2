/* Turns HotSpot's stacks of inlined methods (jvmticmlr.h) into notes. Each stack comes with the
 * address at which its instructions END, whereas a note holds from its offset on. */
#include "agent.h"

#include <stdlib.h>

#include <jvmticmlr.h>

/* The compiled method, or a call inlined into it. The tree lets each call be declared once. */
struct call {
    const struct method *method;
    uint32_t number; /* in the notes */
    uint32_t line;   /* in the caller */
    struct call *first_callee, *next_sibling, *next_made;
};

struct walk {
    jvmtiEnv *jvmti;
    struct jitscope_notes *notes;
    struct call root;
    struct call *calls;
    struct method *methods;
};

static const struct method *find_method(struct walk *walk, jmethodID id)
{
    for (const struct method *method = walk->methods; method; method = method->next)
        if (method->id == id)
            return method;
    struct method *method = malloc(sizeof *method);
    if (!method)
        return NULL;
    method_describe(walk->jvmti, id, method);
    method->next = walk->methods;
    walk->methods = method;
    return method;
}

static struct call *find_callee(struct walk *walk, struct call *caller, uint32_t line, jmethodID id)
{
    for (struct call *call = caller->first_callee; call; call = call->next_sibling)
        if (call->method->id == id && call->line == line)
            return call;
    const struct method *method = find_method(walk, id);
    struct call *call = method ? malloc(sizeof *call) : NULL;
    if (!call)
        return NULL;
    *call = (struct call){
        .method = method,
        .number = jitscope_notes_call(walk->notes, caller->number, method->name,
                                      caller->method->file, line, 0),
        .line = line,
        .next_sibling = caller->first_callee,
        .next_made = walk->calls,
    };
    caller->first_callee = walk->calls = call;
    return call;
}

/* The innermost call of a stack, and the line in it. Short of memory, an outer one. */
static const struct call *follow(struct walk *walk, const PCStackInfo *stack, uint32_t *line)
{
    struct call *call = &walk->root;
    for (jint frame = stack->numstackframes - 1;; frame--) {
        *line = method_line(call->method, stack->bcis[frame]);
        struct call *callee =
            frame > 0 ? find_callee(walk, call, *line, stack->methods[frame - 1]) : NULL;
        if (!callee)
            return call;
        call = callee;
    }
}

static void note_stacks(struct walk *walk, const struct compilation *compilation,
                        const jvmtiCompiledMethodLoadInlineRecord *record)
{
    const struct call *last_call = &walk->root;
    uint32_t last_line = 0;
    size_t offset = 0;
    for (jint i = 0; i < record->numpcs; i++) {
        const PCStackInfo *stack = &record->pcinfo[i];
        size_t end = (uintptr_t)stack->pc - (uintptr_t)compilation->code;
        if (stack->numstackframes < 1 || end <= offset || end > compilation->length)
            continue;
        uint32_t line = 0;
        const struct call *call = follow(walk, stack, &line);
        if (call != last_call)
            jitscope_notes_inlined(walk->notes, offset, call->number);
        if (call != last_call || line != last_line)
            jitscope_notes_line(walk->notes, offset, call->method->file, line, 0);
        last_call = call;
        last_line = line;
        offset = end;
    }
    /* What remains is the method's own stubs and handlers. */
    const struct method *method = &compilation->method;
    jitscope_notes_inlined(walk->notes, offset, 0);
    jitscope_notes_line(walk->notes, offset, method->file, method_line(method, -1), 0);
}

/* All that the specification promises, for JVMs that give no stacks. */
static void note_map(const struct compilation *compilation, struct jitscope_notes *notes)
{
    const struct method *method = &compilation->method;
    for (jint i = 0; compilation->map && i < compilation->map_length; i++) {
        const jvmtiAddrLocationMap *entry = &compilation->map[i];
        size_t offset = (uintptr_t)entry->start_address - (uintptr_t)compilation->code;
        if (offset < compilation->length)
            jitscope_notes_line(notes, offset, method->file, method_line(method, entry->location),
                                0);
    }
}

void compilation_note(jvmtiEnv *jvmti, const struct compilation *compilation,
                      struct jitscope_notes *notes)
{
    const jvmtiCompiledMethodLoadRecordHeader *record = compilation->records;
    while (record && (record->kind != JVMTI_CMLR_INLINE_INFO ||
                      record->majorinfoversion != JVMTI_CMLR_MAJOR_VERSION_1))
        record = record->next;
    if (!record) {
        note_map(compilation, notes);
        return;
    }

    struct walk walk = {.jvmti = jvmti, .notes = notes, .root.method = &compilation->method};
    note_stacks(&walk, compilation, (const jvmtiCompiledMethodLoadInlineRecord *)record);
    while (walk.calls) {
        struct call *call = walk.calls;
        walk.calls = call->next_made;
        free(call);
    }
    while (walk.methods) {
        struct method *method = walk.methods;
        walk.methods = method->next;
        method_release(jvmti, method);
        free(method);
    }
}
