#include "runtime/jvm/layout.h"

#include <string.h>

#include "base/memory.h"
#include "base/number.h"

enum {
    PAGE_BYTES = 4096,
    MOST_ROWS = 8192,
    MOST_NAME_BYTES = 96
};

enum need {
    OPTIONAL,
    NEEDED
};

struct wanted {
    size_t place;
    const char *type, *field; /* with no field, the type's size */
    uint8_t size;
    enum need need;
};

#define AT(member) offsetof(struct jvm_layout, member)

/* A member has a row for each name that it has had. */
static const struct wanted wanted[] = {
    {AT(version), "Abstract_VM_Version", "_vm_major_version", 4, NEEDED},
    {AT(call_stub_return), "StubRoutines", "_call_stub_return_address", 8, NEEDED},
    {AT(perf_start), "PerfMemory", "_start", 8, OPTIONAL},
    {AT(perf_top), "PerfMemory", "_top", 8, OPTIONAL},

    {AT(flags), "JVMFlag", "flags", 8, OPTIONAL},
    {AT(flags), "Flag", "flags", 8, OPTIONAL},
    {AT(flag_count), "JVMFlag", "numFlags", 8, OPTIONAL},
    {AT(flag_count), "Flag", "numFlags", 8, OPTIONAL},
    {AT(flag_bytes), "JVMFlag", NULL, 8, OPTIONAL},
    {AT(flag_bytes), "Flag", NULL, 8, OPTIONAL},
    {AT(flag_name), "JVMFlag", "_name", 8, OPTIONAL},
    {AT(flag_name), "Flag", "_name", 8, OPTIONAL},
    {AT(flag_address), "JVMFlag", "_addr", 8, OPTIONAL},
    {AT(flag_address), "Flag", "_addr", 8, OPTIONAL},
    {AT(flag_origin), "JVMFlag", "_flags", 4, OPTIONAL},
    {AT(flag_origin), "Flag", "_flags", 4, OPTIONAL},

    {AT(only_heap), "CodeCache", "_heap", 8, OPTIONAL},
    {AT(heaps), "CodeCache", "_heaps", 8, OPTIONAL},
    {AT(array_length), "GrowableArrayBase", "_len", 4, NEEDED},
    {AT(array_length), "GenericGrowableArray", "_len", 4, NEEDED},
    {AT(array_data), "GrowableArray<int>", "_data", 8, NEEDED},
    {AT(heap_memory), "CodeHeap", "_memory", 8, NEEDED},
    {AT(heap_segment_map), "CodeHeap", "_segmap", 8, NEEDED},
    {AT(heap_segment_shift), "CodeHeap", "_log2_segment_size", 4, NEEDED},
    {AT(space_start), "VirtualSpace", "_low_boundary", 8, NEEDED},
    {AT(space_end), "VirtualSpace", "_high_boundary", 8, NEEDED},
    {AT(block_bytes), "HeapBlock", NULL, 8, NEEDED},
    {AT(block_used), "HeapBlock::Header", "_used", 1, NEEDED},

    {AT(blob_name), "CodeBlob", "_name", 8, NEEDED},
    {AT(blob_size), "CodeBlob", "_size", 4, NEEDED},
    {AT(blob_code_offset), "CodeBlob", "_code_offset", 4, OPTIONAL},
    {AT(blob_code_begin), "CodeBlob", "_code_begin", 8, OPTIONAL},
    {AT(blob_data_offset), "CodeBlob", "_data_offset", 4, NEEDED},
    {AT(blob_frame_size), "CodeBlob", "_frame_size", 4, NEEDED},
    {AT(blob_frame_complete), "CodeBlob", "_frame_complete_offset", 4, NEEDED},
    {AT(blob_oop_maps), "CodeBlob", "_oop_maps", 8, NEEDED},
    {AT(oop_map_count), "ImmutableOopMapSet", "_count", 4, NEEDED},
    {AT(oop_map_count), "OopMapSet", "_om_count", 4, NEEDED},
    {AT(blob_mutable_data), "CodeBlob", "_mutable_data", 8, OPTIONAL},
    {AT(blob_mutable_size), "CodeBlob", "_mutable_data_size", 4, OPTIONAL},
    {AT(blob_relocation_size), "CodeBlob", "_relocation_size", 4, OPTIONAL},

    {AT(nmethod_bytes), "nmethod", NULL, 8, NEEDED},
    {AT(nmethod_method), "nmethod", "_method", 8, NEEDED},
    {AT(nmethod_method), "CompiledMethod", "_method", 8, NEEDED},
    {AT(nmethod_id), "nmethod", "_compile_id", 4, NEEDED},
    {AT(nmethod_level), "nmethod", "_comp_level", 1, NEEDED}, /* its low byte */
    {AT(nmethod_state), "nmethod", "_state", 1, NEEDED},
    {AT(deopt_offset), "nmethod", "_deoptimize_offset", 4, OPTIONAL},
    {AT(deopt_offset), "nmethod", "_deopt_handler_offset", 4, OPTIONAL},
    {AT(deopt_begin), "CompiledMethod", "_deopt_handler_begin", 8, OPTIONAL},
    {AT(deopt_handle_offset), "nmethod", "_deoptimize_mh_offset", 4, OPTIONAL},
    {AT(deopt_handle_offset), "nmethod", "_deopt_mh_handler_offset", 4, OPTIONAL},
    {AT(deopt_handle_begin), "CompiledMethod", "_deopt_mh_handler_begin", 8, OPTIONAL},
    {AT(original_pc_offset), "nmethod", "_orig_pc_offset", 4, NEEDED},
    {AT(metadata_offset), "nmethod", "_metadata_offset", 4, OPTIONAL},
    {AT(scopes_offset), "nmethod", "_scopes_data_offset", 4, OPTIONAL},
    {AT(scopes_begin), "CompiledMethod", "_scopes_data_begin", 8, OPTIONAL},
    {AT(pcs_offset), "nmethod", "_scopes_pcs_offset", 4, NEEDED},
    {AT(dependencies_offset), "nmethod", "_dependencies_offset", 4, OPTIONAL},
    {AT(immutable_data), "nmethod", "_immutable_data", 8, OPTIONAL},
    {AT(immutable_size), "nmethod", "_immutable_data_size", 4, OPTIONAL},

    {AT(method_body), "Method", "_constMethod", 8, NEEDED},
    {AT(body_bytes), "ConstMethod", NULL, 8, NEEDED},
    {AT(body_pool), "ConstMethod", "_constants", 8, NEEDED},
    {AT(body_words), "ConstMethod", "_constMethod_size", 4, NEEDED},
    {AT(body_flags), "ConstMethod", "_flags", 1, NEEDED}, /* its low byte */
    {AT(body_flags), "ConstMethod", "_flags._flags", 1, NEEDED},
    {AT(body_code_size), "ConstMethod", "_code_size", 2, NEEDED},
    {AT(body_name), "ConstMethod", "_name_index", 2, NEEDED},
    {AT(body_signature), "ConstMethod", "_signature_index", 2, NEEDED},
    {AT(pool_bytes), "ConstantPool", NULL, 8, NEEDED},
    {AT(pool_class), "ConstantPool", "_pool_holder", 8, NEEDED},
    {AT(pool_length), "ConstantPool", "_length", 4, NEEDED},
    {AT(pool_file), "ConstantPool", "_source_file_name_index", 2, OPTIONAL},
    {AT(class_name), "Klass", "_name", 8, NEEDED},
    {AT(class_file), "InstanceKlass", "_source_file_name_index", 2, OPTIONAL},
    {AT(symbol_length), "Symbol", "_length", 2, NEEDED},
    {AT(symbol_text), "Symbol", "_body", 1, NEEDED},

    {AT(first_thread), "Threads", "_thread_list", 8, OPTIONAL},
    {AT(next_thread), "JavaThread", "_next", 8, OPTIONAL},
    {AT(thread_list), "ThreadsSMRSupport", "_java_thread_list", 8, OPTIONAL},
    {AT(list_length), "ThreadsList", "_length", 4, OPTIONAL},
    {AT(list_threads), "ThreadsList", "_threads", 8, OPTIONAL},
    {AT(thread_object), "JavaThread", "_threadObj", 8, OPTIONAL},
    {AT(os_thread), "JavaThread", "_osthread", 8, OPTIONAL},
    {AT(os_thread), "Thread", "_osthread", 8, OPTIONAL},
    {AT(os_thread_id), "OSThread", "_thread_id", 4, OPTIONAL},
    {AT(oop_base), "Universe", "_narrow_oop._base", 8, OPTIONAL},
    {AT(oop_base), "CompressedOops", "_narrow_oop._base", 8, OPTIONAL},
    {AT(oop_base), "CompressedOops", "_base", 8, OPTIONAL},
    {AT(oop_shift), "Universe", "_narrow_oop._shift", 4, OPTIONAL},
    {AT(oop_shift), "CompressedOops", "_narrow_oop._shift", 4, OPTIONAL},
    {AT(oop_shift), "CompressedOops", "_shift", 4, OPTIONAL},
};

/* ---- Reading structures ---- */

uint64_t jvm_read(const struct jvm *jvm, uint64_t object, struct jvm_field field)
{
    return field.size ? memory_number(jvm->memory, object + field.offset, field.size) : 0;
}

bool jvm_read_object(const struct jvm *jvm, uint64_t address, uint64_t size,
                     struct jvm_object *object)
{
    object->size = 0;
    if (size > sizeof object->bytes)
        return false;
    size = number_min(size + -(address + size) % PAGE_BYTES, sizeof object->bytes);
    if (!memory_read(jvm->memory, address, object->bytes, size))
        return false;
    object->size = size;
    return true;
}

uint64_t jvm_get(const struct jvm_object *object, struct jvm_field field)
{
    uint64_t number = 0;
    if (field.offset < object->size && field.size <= object->size - field.offset)
        memcpy(&number, object->bytes + field.offset, field.size);
    return number;
}

int64_t jvm_get_signed(const struct jvm_object *object, struct jvm_field field)
{
    uint64_t number = jvm_get(object, field);
    return field.size == 2 ? (int16_t)number : (int32_t)number;
}

/* ---- The tables ---- */

/* A table's stride and columns, with each variable replaced by its value. */
static struct jvm_table read_shape(const struct jvm *jvm, struct jvm_table table)
{
    uint64_t *members[] = {&table.rows,       &table.stride,     &table.type_name,
                           &table.field_name, &table.field_type, &table.is_static,
                           &table.offset,     &table.address,    &table.size};
    for (size_t i = 0; i < COUNT_OF(members); i++)
        *members[i] = memory_number(jvm->memory, *members[i], sizeof(uint64_t));
    return table;
}

static uint64_t column(const struct jvm_object *row, uint64_t offset)
{
    return jvm_get(row, (struct jvm_field){offset, sizeof(uint64_t)});
}

static void read_name(const struct jvm *jvm, uint64_t address, char name[MOST_NAME_BYTES])
{
    if (!address || !memory_text(jvm->memory, address, name, MOST_NAME_BYTES))
        name[0] = '\0';
}

static const struct wanted *find_wanted(const char *type, const char *field)
{
    for (const struct wanted *want = wanted; want < wanted + COUNT_OF(wanted); want++)
        if (strcmp(want->type, type) == 0 && strcmp(want->field ? want->field : "", field) == 0)
            return want;
    return NULL;
}

static bool is_wanted_type(const char *type)
{
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        if (strcmp(wanted[i].type, type) == 0)
            return true;
    return false;
}

static struct jvm_field *member(struct jvm *jvm, const struct wanted *want)
{
    return (struct jvm_field *)((char *)&jvm->layout + want->place);
}

static void take_field(struct jvm *jvm, const struct jvm_table *shape, const struct jvm_object *row,
                       const char *type)
{
    char name[MOST_NAME_BYTES];
    read_name(jvm, column(row, shape->field_name), name);
    const struct wanted *want = name[0] ? find_wanted(type, name) : NULL;
    if (!want)
        return;
    bool is_static = jvm_get(row, (struct jvm_field){shape->is_static, 4});
    /* Newer versions have narrowed some offsets to 16 bits. */
    read_name(jvm, column(row, shape->field_type), name);
    bool is_narrow = want->size == 4 && (strcmp(name, "u2") == 0 || strcmp(name, "int16_t") == 0);
    *member(jvm, want) = (struct jvm_field){column(row, is_static ? shape->address : shape->offset),
                                            is_narrow ? 2 : want->size};
}

static void take_type(struct jvm *jvm, const struct jvm_table *shape, const struct jvm_object *row,
                      const char *type)
{
    const struct wanted *want = find_wanted(type, "");
    if (want)
        *member(jvm, want) = (struct jvm_field){column(row, shape->size), want->size};
}

static void read_table(struct jvm *jvm, const struct jvm_table *table,
                       void (*take)(struct jvm *, const struct jvm_table *,
                                    const struct jvm_object *, const char *))
{
    struct jvm_table shape = read_shape(jvm, *table);
    char type[MOST_NAME_BYTES] = "";
    bool is_wanted = false;
    struct jvm_object row;
    for (uint64_t i = 0, last_name = 0; shape.stride && i < MOST_ROWS; i++) {
        jvm_read_object(jvm, shape.rows + i * shape.stride, shape.stride, &row);
        uint64_t name = column(&row, shape.type_name);
        if (!name)
            break;
        if (name != last_name) {
            read_name(jvm, name, type);
            is_wanted = is_wanted_type(type);
        }
        last_name = name;
        if (is_wanted)
            take(jvm, &shape, &row, type);
    }
}

const char *jvm_read_layout(struct jvm *jvm)
{
    jvm->layout = (struct jvm_layout){0};
    read_table(jvm, &jvm->symbols.fields, take_field);
    read_table(jvm, &jvm->symbols.types, take_type);
    /* JDK 8, the last with a single code heap, calls itself HotSpot 25. */
    jvm->version = jvm->layout.only_heap.size ? 8 : (unsigned)jvm_read(jvm, 0, jvm->layout.version);
    for (const struct wanted *want = wanted; want < wanted + COUNT_OF(wanted); want++)
        if (want->need == NEEDED && !member(jvm, want)->size)
            return want->field ? want->field : want->type;
    return NULL;
}
