/* Gives Java's threads their whole names. */
#ifndef TOOL_RUNTIME_JVM_THREADS_H
#define TOOL_RUNTIME_JVM_THREADS_H

#include "runtime/jvm/flags.h"
#include "runtime/reader.h"

struct jvm_threads;

struct jvm_threads *jvm_threads_new(const struct jvm *jvm, const struct jvm_flags *flags,
                                    struct reader_process *process);
void jvm_threads_free(struct jvm_threads *threads);

/* Takes note of a sample of a thread. */
void jvm_threads_see(struct jvm_threads *threads, pid_t tid);

#endif
