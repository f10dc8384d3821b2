/* The JVM's code cache: which piece of generated code, or "blob", lies at an address. */
#ifndef TOOL_RUNTIME_JVM_BLOBS_H
#define TOOL_RUNTIME_JVM_BLOBS_H

#include "base/range_map.h"
#include "runtime/jvm/epoch.h"

enum jvm_blob_kind {
    JVM_INTERPRETER,
    JVM_COMPILED, /* an nmethod: a compiled method, or the wrapper of a native one */
    JVM_STUB
};

/* Where a compiled method's debug information is. */
struct jvm_debug_info {
    struct range positions, scopes, metadata;
    uint64_t oop_maps;
};

struct jvm_blob {
    struct range range; /* all of it, with its header */
    struct range code;
    enum jvm_blob_kind kind;
    uint64_t serial;         /* no other blob has had it */
    uint64_t frame_bytes;    /* with the return address; 0 if it has no fixed size */
    uint64_t frame_complete; /* the address at which the frame has been built, or 0 */
    char name[80];

    /* Of a compiled method. */
    uint64_t method;
    unsigned level;
    uint64_t deopt_handlers[2], original_pc_offset;
    struct jvm_debug_info debug;

    /* What the user of the cache keeps with the blob, and about how large that is. */
    void *note;
    void (*free_note)(void *note);
    size_t note_bytes;
};

struct jvm_blobs;

/* NULL if the JVM has no sound code cache. */
struct jvm_blobs *jvm_blobs_new(const struct jvm *jvm, struct jvm_epoch *epoch);
void jvm_blobs_free(struct jvm_blobs *blobs);

bool jvm_blobs_cover(const struct jvm_blobs *blobs, uint64_t address);

/* NULL if there is no code, or if the sample may be of earlier code there. The result lasts until
 * the next search. */
struct jvm_blob *jvm_blobs_find(struct jvm_blobs *blobs, uint64_t address);

/* The same with no look at the JVM: only a blob that was in use some ticks ago, in this epoch. */
struct jvm_blob *jvm_blobs_find_recent(struct jvm_blobs *blobs, uint64_t address);

#endif
