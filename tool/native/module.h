/* The symbols of an ELF file that a running process has loaded, at their addresses there. */
#ifndef TOOL_NATIVE_MODULE_H
#define TOOL_NATIVE_MODULE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct module;

/* Takes over the descriptor. `address` is where the executable part of the file, from `offset`
 * on, is mapped; with both 0, addresses are the linker's. NULL if it is no 64-bit ELF file. */
struct module *module_open(int fd, const char *path, uint64_t address, uint64_t offset);
void module_close(struct module *module);

/* As the process knows it. */
const char *module_path(const struct module *module);
uint16_t module_machine(const struct module *module);

/* The address of a symbol that the file defines, or 0. `size` may be NULL. The exported symbols
 * are quick to search. The others take milliseconds, and a stripped file has none. */
uint64_t module_export(struct module *module, const char *name, uint64_t *size);
uint64_t module_symbol(struct module *module, const char *name, uint64_t *size);

/* Visits the symbols whose names start with `prefix`, which is not empty: the exported ones, or
 * else all. A name lasts as long as the module. */
typedef void module_symbol_fn(void *context, const char *name, uint64_t address, uint64_t size);
void module_visit(struct module *module, bool exported, const char *prefix, module_symbol_fn *visit,
                  void *context);

/* The bytes that the file gives an address, before relocation. Those of .bss are zeros. */
bool module_read(const struct module *module, uint64_t address, void *bytes, size_t size);

/* Where a section such as ".rodata" is, or 0. */
uint64_t module_section(struct module *module, const char *name, uint64_t *size);

#endif
