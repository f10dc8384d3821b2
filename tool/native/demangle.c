#include "native/demangle.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum {
    MOST_BYTES = 65536
};

/* libiberty's header would also declare its own xmalloc and basename. */
int rust_demangle_callback(const char *name, int options,
                           void (*put)(const char *text, size_t length, void *context),
                           void *context);
char *__cxa_demangle(const char *name, char *buffer, size_t *length, int *status);

struct output {
    jmp_buf too_long;
    size_t length;
    char text[MOST_BYTES];
};

/* A name refers back to its own parts, so a short one can stand for gigabytes. */
static void put(const char *text, size_t length, void *context)
{
    struct output *output = context;
    if (length > sizeof output->text - output->length)
        longjmp(output->too_long, 1);
    if (length > 0)
        memcpy(output->text + output->length, text, length);
    output->length += length;
}

/* The hash that ends a name is left out, since it changes with each build. */
static char *demangle_rust(const char *name)
{
    struct output output;
    output.length = 0;
    if (setjmp(output.too_long) != 0)
        return NULL;
    return rust_demangle_callback(name, 0, put, &output) && output.length > 0
               ? xstrndup(output.text, output.length)
               : NULL;
}

bool native_is_mangled(const char *name)
{
    return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

/* Rust goes first, because its older names are valid in C++ too. */
char *native_demangle(const char *name)
{
    int status;
    char *plain = native_is_mangled(name) ? demangle_rust(name) : NULL;
    if (!plain && strncmp(name, "_Z", 2) == 0)
        plain = __cxa_demangle(name, NULL, NULL, &status);
    return plain ? plain : xstrdup(name);
}
