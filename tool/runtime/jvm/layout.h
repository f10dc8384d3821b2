/* Where one build of HotSpot keeps things, from the tables that it exports for debuggers
 * (vmStructs.cpp). */
#ifndef TOOL_RUNTIME_JVM_LAYOUT_H
#define TOOL_RUNTIME_JVM_LAYOUT_H

#include "linux/memory.h"

/* The addresses of what libjvm.so exports about one table: the pointer to its rows, and the
 * variables that hold the size of a row and the offset of each column. */
struct jvm_table {
    uint64_t rows, stride;
    uint64_t type_name, field_name, field_type, is_static, offset, address; /* of fields */
    uint64_t size;                                                          /* of types */
};

/* The addresses of variables that only the full symbol table has; 0 in a stripped libjvm.so. */
struct jvm_private_symbols {
    uint64_t stub_list;
    uint64_t thread_name_offset, thread_peer_offset, string_value_offset, string_coder_offset;
};

struct jvm_symbols {
    struct jvm_table fields, types;
    struct jvm_private_symbols private;
};

struct jvm_field {
    uint64_t offset; /* or the address of a static field, or the size of a type */
    uint8_t size;    /* 0 if this version lacks the field */
};

/* layout.c gives HotSpot's name for each. */
struct jvm_layout {
    struct jvm_field version, call_stub_return, perf_start, perf_top;
    struct jvm_field flags, flag_count, flag_bytes, flag_name, flag_address, flag_origin;
    struct jvm_field only_heap, heaps, array_length, array_data;
    struct jvm_field heap_memory, heap_segment_map, heap_segment_shift, space_start, space_end;
    struct jvm_field block_bytes, block_used;
    struct jvm_field blob_name, blob_size, blob_code_offset, blob_code_begin, blob_data_offset;
    struct jvm_field blob_frame_size, blob_frame_complete, blob_oop_maps, oop_map_count;
    struct jvm_field blob_mutable_data, blob_mutable_size, blob_relocation_size;
    struct jvm_field nmethod_bytes, nmethod_method, nmethod_id, nmethod_level, nmethod_state;
    struct jvm_field deopt_offset, deopt_begin, deopt_handle_offset, deopt_handle_begin;
    struct jvm_field original_pc_offset, metadata_offset, scopes_offset, scopes_begin;
    struct jvm_field pcs_offset, dependencies_offset, immutable_data, immutable_size;
    struct jvm_field method_body, body_bytes, body_pool, body_words, body_flags, body_code_size;
    struct jvm_field body_name, body_signature;
    struct jvm_field pool_bytes, pool_class, pool_length, pool_file, class_name, class_file;
    struct jvm_field symbol_length, symbol_text;
    struct jvm_field first_thread, next_thread, thread_list, list_length, list_threads;
    struct jvm_field thread_object, os_thread, os_thread_id, oop_base, oop_shift;
};

/* One running JVM, as all parts of the reader see it. */
struct jvm {
    const struct memory *memory;
    struct jvm_symbols symbols;
    struct jvm_layout layout;
    unsigned version; /* 8, 11, 17... */
    uint64_t tick; /* counts the recorder's polls; what was read in an earlier one may be stale */
};

enum {
    JVM_MOST_OBJECT_BYTES = 512 /* of a structure that is read whole */
};

/* Fills `layout` and `version` with what the tables hold so far: libjvm's initialisers complete
 * them some time after it is mapped. Gives NULL, or the name of a needed field that is missing. */
const char *jvm_read_layout(struct jvm *jvm);

/* A field of the structure at `object`, or a static field if that is 0. Gives 0 on failure. */
uint64_t jvm_read(const struct jvm *jvm, uint64_t object, struct jvm_field field);

/* A structure that was read in one go, to save system calls. */
struct jvm_object {
    size_t size;
    uint8_t bytes[JVM_MOST_OBJECT_BYTES];
};

/* Reads `size` bytes, and what follows them on their last page if there is room. */
bool jvm_read_object(const struct jvm *jvm, uint64_t address, uint64_t size,
                     struct jvm_object *object);

/* Both give 0 for a field that lies beyond what was read. */
uint64_t jvm_get(const struct jvm_object *object, struct jvm_field field);
int64_t jvm_get_signed(const struct jvm_object *object, struct jvm_field field);

#endif
