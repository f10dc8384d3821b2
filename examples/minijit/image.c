/* Ahead-of-time compilation. An image is a header, each function's offset, and their code. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "vm.h"

struct header {
    uint64_t checksum; /* of all that follows; it is also the signature */
    uint64_t source;   /* what it was compiled from, and for */
    uint32_t offsets[];
};

static uint64_t hash_source(const struct program *program)
{
    uint64_t hash = hash_bytes(sizeof(struct vm), cpu_name, strlen(cpu_name));
    return hash_bytes(hash, program->text, strlen(program->text));
}

static uint64_t checksum(const struct header *header, size_t size)
{
    return hash_bytes(size, &header->source, size - sizeof header->checksum);
}

#define SIGNATURE_SIZE 17

static struct jitscope_image describe_image(const char *path, const struct header *header,
                                            size_t size, char signature[SIGNATURE_SIZE])
{
    snprintf(signature, SIGNATURE_SIZE, "%016" PRIx64, header->checksum);
    return (struct jitscope_image){
        .size = sizeof(struct jitscope_image),
        .base = (uintptr_t)header,
        .length = size,
        .path = path,
        .signature = signature,
    };
}

static void write_file(const char *path, const void *bytes, size_t size)
{
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(bytes, 1, size, file) != size || fclose(file) != 0)
        fail("cannot write %s: %s", path, strerror(errno));
}

void image_write(struct vm *vm, const char *path)
{
    size_t count = (size_t)vm->program.function_count;
    struct compiled *functions = allocate(count, sizeof *functions);
    struct jitscope_code *codes = allocate(count, sizeof *codes);
    size_t code_offset = sizeof(struct header) + count * sizeof(uint32_t);
    size_t size = code_offset;
    for (size_t i = 0; i < count; i++) {
        functions[i] = compile_function(vm, (int)i, TIER_AOT);
        size += functions[i].as.size;
    }

    struct header *header = allocate(size, 1);
    for (size_t i = 0; i < count; i++) {
        uint8_t *start = (uint8_t *)header + code_offset;
        memcpy(start, functions[i].as.bytes, functions[i].as.size);
        codes[i] = functions[i].description;
        codes[i].start = (uintptr_t)start;
        header->offsets[i] = (uint32_t)code_offset;
        code_offset += functions[i].as.size;
    }
    header->source = hash_source(&vm->program);
    header->checksum = checksum(header, size);
    write_file(path, header, size);

    /* The offline map is relative to the image, so the code may be reported wherever it lies. */
    jitscope_add_batch(vm->scope, codes, count);
    char signature[SIGNATURE_SIZE];
    struct jitscope_image image = describe_image(path, header, size, signature);
    if (vm->scope)
        check(jitscope_export_image(vm->scope, &image), "write the map of", path);
    jitscope_remove(vm->scope, header, size);

    for (size_t i = 0; i < count; i++)
        free_assembler(&functions[i].as);
    free(functions);
    free(codes);
    free(header);
}

void image_load(struct vm *vm, const char *path)
{
    /* A profiler may look for the map from another folder. */
    char *full_path = realpath(path, NULL);
    int file = full_path ? open(full_path, O_RDONLY) : -1;
    off_t end = file < 0 ? -1 : lseek(file, 0, SEEK_END);
    check(end < 0 ? -errno : 0, "read", path);
    size_t size = (size_t)end;
    if (size < sizeof(struct header))
        fail("%s is not an image; make one with --write-image", path);
    struct header *header = mmap(NULL, size, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0);
    check(header == MAP_FAILED ? -errno : 0, "map", path);
    close(file);
    if (header->checksum != checksum(header, size))
        fail("%s is damaged or is not an image; make one with --write-image", path);
    if (header->source != hash_source(&vm->program))
        fail("%s is for another program or CPU; make it again with --write-image", path);

    /* One call, however many functions: profilers take their names from the offline map. */
    char signature[SIGNATURE_SIZE];
    struct jitscope_image image = describe_image(full_path, header, size, signature);
    jitscope_add_image(vm->scope, &image);
    free(full_path);
    for (int i = 0; i < vm->program.function_count; i++)
        table_set(&vm->table, i, (uint8_t *)header + header->offsets[i]);
}
