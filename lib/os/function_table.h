/* The tables through which Windows on x86-64 walks the stack, in exceptions, debuggers and ETW.
 * Elsewhere none can be added. */
#ifndef JSCOPE_OS_FUNCTION_TABLE_H
#define JSCOPE_OS_FUNCTION_TABLE_H

#include "os/os.h"

#define JSCOPE_TABLE_PAGES_SIZE 65536u

/* A RUNTIME_FUNCTION. All three count from the start of the table's code. */
struct jscope_table_row {
    uint32_t start, end, info;
};

/* The rows are sorted, and are not copied. Gives a handle, or NULL. */
void *jscope_table_add(struct jscope_table_row *rows, uint32_t count, uint64_t start,
                       uint64_t length);
void jscope_table_remove(void *handle);

/* Whether any table in the process has a row for this address. */
bool jscope_table_exists(uint64_t address);

/* JSCOPE_TABLE_PAGES_SIZE bytes within 4 GiB above `start`, where rows can point; or NULL. */
void *jscope_table_pages_new(uint64_t start);
void jscope_table_pages_free(void *pages);

#endif
