/* A JVMTI agent that reports the JVM's compiled methods and stubs. Its options are outputs, in the
 * syntax of JITSCOPE. The scope is never closed, since the JVM's threads report until the end. */
#include "agent.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum {
    PROBE_STEP = 16,
    PROBE_LIMIT = 4096
};

static struct jitscope *scope;
static _Thread_local bool replaying;

static bool find_entry(const void *code, struct jitscope_hit *hit)
{
    *hit = (struct jitscope_hit){.size = sizeof *hit};
    return jitscope_lookup(scope, code, hit) == 0;
}

static bool is_method_at(const void *code, struct jitscope_hit *hit)
{
    return find_entry(code, hit) && hit->start == (uintptr_t)code &&
           hit->kind == JITSCOPE_KIND_FUNCTION;
}

static void JNICALL on_method_load(jvmtiEnv *jvmti, jmethodID id, jint length, const void *start,
                                   jint map_length, const jvmtiAddrLocationMap *map,
                                   const void *records)
{
    struct jitscope_hit known;
    if (replaying && is_method_at(start, &known) && known.length == (uint64_t)length)
        return;
    struct compilation compilation = {.code = start,
                                      .length = (size_t)length,
                                      .map = map,
                                      .map_length = map_length,
                                      .records = records};
    struct method *method = &compilation.method;
    method_describe(jvmti, id, method);
    struct jitscope_notes *notes = NULL;
    if (jitscope_wants(scope) & JITSCOPE_LINES)
        notes = jitscope_notes_new(scope);
    if (notes)
        compilation_note(jvmti, &compilation, notes);

    struct jitscope_code code = {
        .size = sizeof code,
        .flags = JITSCOPE_CODE_UNTRUSTED, /* the event may come after the code has gone */
        .start = (uintptr_t)start,
        .length = compilation.length,
        .name = method->name,
        .tier = tier_of(id, start),
        .file = method->file,
        .line = method_line(method, -1),
        .notes = notes,
    };
    jitscope_add_code(scope, &code);
    jitscope_notes_free(notes);
    method_release(jvmti, method);
}

/* This event is late too, so a stub may have taken the method's place by now. */
static void JNICALL on_method_unload(jvmtiEnv *jvmti, jmethodID id, const void *start)
{
    (void)jvmti;
    (void)id;
    struct jitscope_hit known;
    if (is_method_at(start, &known))
        jitscope_remove(scope, start, 0);
}

static bool holds_known_code(const char *start, jint length)
{
    struct jitscope_hit known;
    for (jint offset = 0; offset < length && offset < PROBE_LIMIT; offset += PROBE_STEP)
        if (find_entry(start + offset, &known))
            return true;
    return false;
}

static void JNICALL on_stub(jvmtiEnv *jvmti, const char *name, const void *start, jint length)
{
    (void)jvmti;
    /* A replay gives the stubs, and then the buffers that hold them, which would evict them. */
    if (length <= 0 || (replaying && holds_known_code(start, length)))
        return;
    bool is_interpreter = name && strcmp(name, "Interpreter") == 0;
    struct jitscope_code code = {
        .size = sizeof code,
        .flags = JITSCOPE_CODE_UNTRUSTED,
        .start = (uintptr_t)start,
        .length = (uint64_t)length,
        .name = name && *name ? name : "stub",
        .tier = is_interpreter ? "Interpreter" : "Stub",
        .kind = is_interpreter ? JITSCOPE_KIND_INTERPRETER : JITSCOPE_KIND_STUB,
    };
    jitscope_add_code(scope, &code);
}

static void replay(jvmtiEnv *jvmti)
{
    replaying = true;
    (*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_DYNAMIC_CODE_GENERATED);
    (*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_COMPILED_METHOD_LOAD);
    replaying = false;
}

/* Methods that were compiled while the JVM started have had no event. */
static void JNICALL on_start(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread)
{
    (void)jni;
    (void)thread;
    replay(jvmti);
}

static bool listen_to(jvmtiEnv *jvmti)
{
    static const jvmtiEvent events[] = {JVMTI_EVENT_COMPILED_METHOD_UNLOAD,
                                        JVMTI_EVENT_COMPILED_METHOD_LOAD,
                                        JVMTI_EVENT_DYNAMIC_CODE_GENERATED, JVMTI_EVENT_VM_INIT};
    const jvmtiCapabilities needed = {.can_generate_compiled_method_load_events = 1};
    const jvmtiCapabilities wanted = {.can_get_source_file_name = 1, .can_get_line_numbers = 1};
    const jvmtiEventCallbacks callbacks = {
        .VMInit = on_start,
        .CompiledMethodLoad = on_method_load,
        .CompiledMethodUnload = on_method_unload,
        .DynamicCodeGenerated = on_stub,
    };
    (*jvmti)->AddCapabilities(jvmti, &wanted);
    jvmtiError error = (*jvmti)->AddCapabilities(jvmti, &needed);
    if (!error)
        error = (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks);
    for (size_t i = 0; !error && i < sizeof events / sizeof *events; i++)
        error = (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, events[i], NULL);
    return !error;
}

/* Gives NULL, or why it could not start. */
static const char *start_agent(JavaVM *vm, bool is_running)
{
    jvmtiEnv *jvmti = NULL;
    if ((*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_0) != JNI_OK)
        return "this JVM has no JVMTI";
    /* Lines are kept even with no output, for a tool that attaches later. */
    struct jitscope_opts opts = {.size = sizeof opts, .name = "jvm", .detail = JITSCOPE_DETAIL_SRC};
    int error = jitscope_open(&opts, &scope);
    if (error < 0)
        return strerror(-error);
    tier_prepare(jvmti);
    if (!listen_to(jvmti))
        return "this JVM does not report compiled code";
    if (is_running)
        replay(jvmti);
    return NULL;
}

/* The JVM loads agents one at a time. A second load only opens the outputs that it names. */
static bool load(JavaVM *vm, const char *outputs, bool is_running)
{
    static bool tried;
    static const char *problem;
    if (!tried) {
        tried = true;
        problem = start_agent(vm, is_running);
        if (problem)
            fprintf(stderr, "jitscope: the JVM's code will have no names: %s\n", problem);
    }
    if (problem)
        return false;
    int error = outputs && *outputs ? jitscope_output_open(scope, outputs) : 0;
    if (error < 0 && error != -EEXIST)
        fprintf(stderr, "jitscope: cannot open the agent's outputs \"%s\": %s\n", outputs,
                strerror(-error));
    return true;
}

/* Any other result would stop the JVM. */
JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved)
{
    (void)reserved;
    load(vm, options, false);
    return JNI_OK;
}

JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *vm, char *options, void *reserved)
{
    (void)reserved;
    return load(vm, options, true) ? JNI_OK : JNI_ERR;
}
