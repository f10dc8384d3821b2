/* Turns the JVM's descriptors into names as Java's programmers write them. */
#include "agent.h"

#include <string.h>

/* A buffer that always holds a string, and drops what does not fit. */
struct text {
    char *next, *last;
};

static struct text text_in(char *buffer, size_t size)
{
    buffer[0] = '\0';
    return (struct text){buffer, buffer + size - 1};
}

static void put_part(struct text *text, const char *part, size_t length)
{
    size_t room = (size_t)(text->last - text->next);
    text->next = mempcpy(text->next, part, length < room ? length : room);
    *text->next = '\0';
}

static void put(struct text *text, const char *part)
{
    put_part(text, part, strlen(part));
}

/* The bytes of "java/util/" in "java/util/Map;". */
static size_t package_length(const char *class)
{
    const char *slash = memrchr(class, '/', strcspn(class, ";"));
    return slash ? (size_t)(slash + 1 - class) : 0;
}

/* Writes the type at the start of a descriptor, without its package, and gives what follows. */
static const char *put_type(struct text *text, const char *type)
{
    static const char letters[] = "ZBCSIJFD";
    static const char *const primitives[] = {"boolean", "byte", "char",  "short",
                                             "int",     "long", "float", "double"};
    size_t dimensions = strspn(type, "[");
    type += dimensions;
    const char *letter = *type ? strchr(letters, *type) : NULL;
    if (letter) {
        put(text, primitives[letter - letters]);
    } else if (*type == 'L') {
        type += 1 + package_length(type + 1);
        put_part(text, type, strcspn(type, ";"));
        type += strcspn(type, ";");
    }
    while (dimensions-- > 0)
        put(text, "[]");
    return *type ? type + 1 : type;
}

static void set_name(struct method *method, const char *class, const char *name,
                     const char *descriptor)
{
    struct text text = text_in(method->name, sizeof method->name);
    put_part(&text, class, strcspn(class, ";"));
    for (char *slash = method->name; (slash = strchr(slash, '/'));)
        *slash = '.';
    put(&text, ".");
    put(&text, name);
    put(&text, "(");
    for (const char *type = descriptor + 1; *type && *type != ')';) {
        if (type > descriptor + 1)
            put(&text, ", ");
        type = put_type(&text, type);
    }
    put(&text, ")");
}

static void release(jvmtiEnv *jvmti, void *memory)
{
    if (memory)
        (*jvmti)->Deallocate(jvmti, memory);
}

void method_describe(jvmtiEnv *jvmti, jmethodID id, struct method *method)
{
    char *signature = NULL, *file = NULL, *name = NULL, *descriptor = NULL;
    jclass holder = NULL; /* a local reference, which ends with the event */
    if ((*jvmti)->GetMethodDeclaringClass(jvmti, id, &holder) == JVMTI_ERROR_NONE) {
        (*jvmti)->GetClassSignature(jvmti, holder, &signature, NULL);
        (*jvmti)->GetSourceFileName(jvmti, holder, &file);
    }
    (*jvmti)->GetMethodName(jvmti, id, &name, &descriptor, NULL);
    method->id = id;
    if ((*jvmti)->GetLineNumberTable(jvmti, id, &method->line_count, &method->lines)) {
        method->line_count = 0;
        method->lines = NULL;
    }

    const char *class = signature ? signature + 1 : "unknown";
    set_name(method, class, name ? name : "unknown", descriptor ? descriptor : "()");
    struct text path = text_in(method->file, sizeof method->file);
    if (file) {
        put_part(&path, class, package_length(class));
        put(&path, file);
    }
    release(jvmti, signature);
    release(jvmti, file);
    release(jvmti, name);
    release(jvmti, descriptor);
}

void method_release(jvmtiEnv *jvmti, struct method *method)
{
    release(jvmti, method->lines);
}

/* A class file's table need not be sorted. */
uint32_t method_line(const struct method *method, jlocation bytecode)
{
    const jvmtiLineNumberEntry *best = NULL;
    if (bytecode < 0)
        bytecode = 0;
    for (jint i = 0; i < method->line_count; i++) {
        const jvmtiLineNumberEntry *entry = &method->lines[i];
        if (entry->start_location <= bytecode &&
            (!best || entry->start_location > best->start_location))
            best = entry;
    }
    return best ? (uint32_t)best->line_number : 0;
}
