/* What the parts of the JVM's agent share. */
#ifndef ADAPTERS_JVM_AGENT_H
#define ADAPTERS_JVM_AGENT_H

#include <stdbool.h>

#include <jvmti.h>

#include <jitscope.h>

/* What is known of a Java method. Texts that do not fit are cut. */
struct method {
    struct method *next; /* for its owner's use */
    jmethodID id;
    jvmtiLineNumberEntry *lines;
    jint line_count;
    char name[1024]; /* java.util.Map.get(Object) */
    char file[512];  /* java/util/Map.java, or empty */
};

void method_describe(jvmtiEnv *jvmti, jmethodID id, struct method *method);
void method_release(jvmtiEnv *jvmti, struct method *method);

/* The line of a bytecode, or 0. A negative index stands for the method's entry. */
uint32_t method_line(const struct method *method, jlocation bytecode);

/* The arguments of a CompiledMethodLoad event. */
struct compilation {
    struct method method;
    const char *code;
    size_t length;
    const jvmtiAddrLocationMap *map;
    jint map_length;
    const void *records;
};

/* Notes its lines and inlined calls. */
void compilation_note(jvmtiEnv *jvmti, const struct compilation *compilation,
                      struct jitscope_notes *notes);

/* Call once, before tier_of. */
void tier_prepare(jvmtiEnv *jvmti);

/* Which compiler made the code, or NULL if this JVM does not let us tell. */
const char *tier_of(jmethodID method, const void *code);

#endif
