/* llvm-cov needs three sections and nothing else: no code, symbols or relocations. It treats a
 * function's first region as the whole function, and ignores a second function that has the same
 * name as an earlier one. */
#include <errno.h>

#include "pgo/covmap.h"
#include "pgo/md5.h"
#include "pgo/profraw.h"

#define COVWRITE_VERSION 5u /* format 6 */
#define COVWRITE_ELF_HEADER 64u
#define COVWRITE_SECTION_HEADER 64u
#define COVWRITE_SECTIONS 5u /* with the null one, and that of their names */

struct covwrite_function {
    const struct jscope_shape *shape;
    const struct jscope_covmap *map;
    size_t file; /* its number, from 1 */
};

struct covwrite_object {
    struct jscope_buf chosen;     /* of covwrite_function */
    struct jscope_buf file_names; /* each after its length */
    struct jscope_map names, files;
    size_t names_length;
    struct jscope_buf elf, headers;
};

static void covwrite_choose(struct covwrite_object *object, const struct jscope_shape *shape,
                            const struct jscope_covmap *map)
{
    if (jscope_map_reserve(&object->names) != 0 || jscope_map_reserve(&object->files) != 0) {
        object->chosen.error = -ENOMEM;
        return;
    }
    size_t length = strlen(map->file);
    uint64_t file_ref = jscope_md5_ref(map->file, length);
    size_t file = (uintptr_t)jscope_map_get(&object->files, file_ref);
    if (file == 0) {
        file = object->files.count + 1;
        jscope_map_put(&object->files, file_ref, (void *)(uintptr_t)file);
        jscope_buf_put_uleb(&object->file_names, length);
        jscope_buf_put(&object->file_names, map->file, length);
    }
    object->names_length += shape->name->length + (object->names.count > 0);
    jscope_map_put(&object->names, shape->name->ref, shape->name);
    struct covwrite_function function = {shape, map, file};
    jscope_buf_put(&object->chosen, &function, sizeof function);
}

/* Ends the section that began at `start`. `name` is an offset into the names of sections. */
static void covwrite_end_section(struct covwrite_object *object, size_t start, uint32_t name,
                                 uint32_t type)
{
    const uint32_t identity[] = {name, type};
    /* Flags, address, offset, size, link and info together, alignment, and size of an entry. */
    const uint64_t place[] = {0, 0, start, object->elf.size - start, 0, 8, 0};
    jscope_buf_put(&object->headers, identity, sizeof identity);
    jscope_buf_put(&object->headers, place, sizeof place);
    jscope_buf_align(&object->elf, 8);
}

static void covwrite_names(struct covwrite_object *object)
{
    const struct covwrite_function *functions = (const void *)object->chosen.data;
    jscope_profraw_put_names_head(&object->elf, object->names_length);
    for (size_t i = 0; i < object->chosen.size / sizeof *functions; i++) {
        const struct jscope_name *name = functions[i].shape->name;
        if (i > 0)
            jscope_buf_put_u8(&object->elf, JSCOPE_PROFRAW_NAME_SEPARATOR);
        jscope_buf_put(&object->elf, name->text, name->length);
    }
}

/* Gives the hash by which functions refer to this list. */
static uint64_t covwrite_files(struct covwrite_object *object)
{
    struct jscope_buf *elf = &object->elf;
    uint32_t header[] = {0, 0, 0, COVWRITE_VERSION};
    jscope_buf_put(elf, header, sizeof header);
    size_t start = elf->size;
    jscope_buf_put_uleb(elf, object->files.count + 1);
    jscope_buf_put_uleb(elf, object->file_names.size + 1);
    jscope_buf_put_uleb(elf, 0); /* not compressed */
    jscope_buf_put_uleb(elf, 0); /* file 0, the folder of relative names, is empty */
    jscope_buf_put(elf, object->file_names.data, object->file_names.size);
    if (elf->error)
        return 0;
    header[1] = (uint32_t)(elf->size - start);
    jscope_buf_patch(elf, start - sizeof header, header, sizeof header);
    uint64_t ref = jscope_md5_ref(elf->data + start, elf->size - start);
    jscope_buf_align(elf, 8);
    return ref;
}

static void covwrite_function(struct jscope_buf *elf, const struct covwrite_function *function,
                              uint64_t files_ref)
{
    jscope_buf_put_u64(elf, function->shape->name->ref);
    size_t size_place = elf->size;
    jscope_buf_put_u32(elf, 0);
    jscope_buf_put_u64(elf, function->shape->hash);
    jscope_buf_put_u64(elf, files_ref);

    size_t start = elf->size;
    jscope_buf_put_uleb(elf, 1); /* files */
    jscope_buf_put_uleb(elf, function->file);
    jscope_buf_put_uleb(elf, 0); /* expressions */
    jscope_buf_put_uleb(elf, function->map->count);
    for (uint32_t i = 0, line = 0; i < function->map->count; i++) {
        const struct jitscope_region *region = &function->map->regions[i];
        jscope_buf_put_uleb(elf, (uint64_t)region->counter << 2 | 1); /* 1 tags a plain counter */
        jscope_buf_put_uleb(elf, region->line - line);
        jscope_buf_put_uleb(elf, region->column);
        jscope_buf_put_uleb(elf, region->end_line - region->line);
        jscope_buf_put_uleb(elf, region->end_column);
        line = region->line;
    }
    jscope_buf_patch(elf, size_place, &(uint32_t){(uint32_t)(elf->size - start)}, sizeof(uint32_t));
    jscope_buf_align(elf, 8);
}

/* A 64-bit relocatable file for no machine, in this one's byte order. */
static void covwrite_elf_header(struct jscope_buf *elf)
{
    const uint16_t one = 1;
    const unsigned char identity[16] = {0x7f, 'E', 'L', 'F', 2, *(const char *)&one ? 1 : 2, 1};
    const uint16_t sizes[] = {
        COVWRITE_ELF_HEADER,  0, 0, COVWRITE_SECTION_HEADER, COVWRITE_SECTIONS,
        COVWRITE_SECTIONS - 1};
    jscope_buf_put(elf, identity, sizeof identity);
    jscope_buf_put_u16(elf, 1); /* relocatable */
    jscope_buf_put_u16(elf, 0); /* machine */
    jscope_buf_put_u32(elf, 1); /* version */
    jscope_buf_put(elf, (uint64_t[3]){0}, 3 * sizeof(uint64_t));
    jscope_buf_put_u32(elf, 0); /* flags */
    jscope_buf_put(elf, sizes, sizeof sizes);
}

static void covwrite_elf(struct covwrite_object *object)
{
    enum {
        PROGBITS = 1,
        STRTAB = 3,
        SECTION_TABLE_FIELD = 40
    };
    static const char titles[] = "\0__llvm_prf_names\0__llvm_covmap\0__llvm_covfun\0.shstrtab";
    enum {
        NAMES = 1,
        FILES = 18,
        FUNCTIONS = 32,
        TITLES = 46
    };
    struct jscope_buf *elf = &object->elf;
    covwrite_elf_header(elf);
    jscope_buf_put(&object->headers, (char[COVWRITE_SECTION_HEADER]){0}, COVWRITE_SECTION_HEADER);

    size_t start = elf->size;
    covwrite_names(object);
    covwrite_end_section(object, start, NAMES, PROGBITS);
    start = elf->size;
    uint64_t files_ref = covwrite_files(object);
    covwrite_end_section(object, start, FILES, PROGBITS);
    start = elf->size;
    const struct covwrite_function *functions = (const void *)object->chosen.data;
    for (size_t i = object->chosen.size / sizeof *functions; i-- > 0;)
        covwrite_function(elf, &functions[i], files_ref);
    covwrite_end_section(object, start, FUNCTIONS, PROGBITS);
    start = elf->size;
    jscope_buf_put(elf, titles, sizeof titles);
    covwrite_end_section(object, start, TITLES, STRTAB);

    jscope_buf_patch(elf, SECTION_TABLE_FIELD, &(uint64_t){elf->size}, sizeof(uint64_t));
    jscope_buf_put(elf, object->headers.data, object->headers.size);
}

int jscope_covmap_write(const struct jscope_symtab *symtab, jscope_covmap_fn *map_of,
                        struct jscope_writer *writer, const struct jscope_name **hidden)
{
    const struct jscope_heap *heap = symtab->heap;
    struct covwrite_object object = {.names.heap = heap, .files.heap = heap};
    object.chosen.heap = object.file_names.heap = object.elf.heap = object.headers.heap = heap;
    for (size_t i = symtab->count; i-- > 0;) {
        const struct jscope_shape *shape = symtab->shapes[i];
        const struct jscope_covmap *map = map_of(shape);
        if (map && jscope_map_get(&object.names, shape->name->ref))
            *hidden = shape->name;
        else if (map)
            covwrite_choose(&object, shape, map);
    }
    covwrite_elf(&object);
    bool failed = object.chosen.error || object.file_names.error || object.headers.error;
    int error = failed ? -ENOMEM : jscope_writer_put_buf(writer, &object.elf);
    jscope_buf_free(&object.chosen);
    jscope_buf_free(&object.file_names);
    jscope_buf_free(&object.elf);
    jscope_buf_free(&object.headers);
    jscope_map_free(&object.names);
    jscope_map_free(&object.files);
    return error;
}
