#include "pgo/symtab.h"

#include <errno.h>
#include <inttypes.h>

#include "base/hash.h"
#include "pgo/md5.h"

void jscope_symtab_init(struct jscope_symtab *symtab, const struct jscope_heap *heap)
{
    *symtab = (struct jscope_symtab){
        .heap = heap, .by_ref.heap = heap, .by_identity.heap = heap, .scratch.heap = heap};
}

/* An escaped name is followed by its plain form, which is never the longer. */
static size_t symtab_name_size(size_t length, bool escaped)
{
    return sizeof(struct jscope_name) + (length + 1) * (escaped ? 2 : 1);
}

void jscope_symtab_free(struct jscope_symtab *symtab)
{
    for (struct jscope_name *name = symtab->names, *next; name; name = next) {
        next = name->next;
        jscope_free(symtab->heap, name, symtab_name_size(name->length, name->plain != name->text));
    }
    jscope_free(symtab->heap, symtab->shapes, symtab->capacity * sizeof *symtab->shapes);
    jscope_map_free(&symtab->by_ref);
    jscope_map_free(&symtab->by_identity);
    jscope_buf_free(&symtab->scratch);
    jscope_symtab_init(symtab, symtab->heap);
}

static struct jscope_name *symtab_intern(struct jscope_symtab *symtab, uint64_t ref,
                                         const char *text, size_t length, const char *plain)
{
    struct jscope_name *name = jscope_symtab_find_name(symtab, ref);
    if (name)
        return name;
    size_t plain_length = strlen(plain);
    bool escaped = plain_length != length;
    if (jscope_map_reserve(&symtab->by_ref) == 0)
        name = jscope_alloc_zeroed(symtab->heap, symtab_name_size(length, escaped));
    if (!name)
        return NULL;
    name->ref = ref;
    name->length = length;
    name->plain = memcpy(name->text, text, length);
    if (escaped)
        name->plain = memcpy(name->text + length + 1, plain, plain_length + 1);
    name->next = symtab->names;
    symtab->names = name;
    jscope_map_put(&symtab->by_ref, ref, name);
    return name;
}

/* Byte 0x01 would split a raw name, and a newline a text one. In text, a line that starts with '#'
 * is a comment, and one that starts with ':' a flag. Escaping "\x" keeps different names apart. */
static void symtab_escape(struct jscope_buf *text, const char *plain)
{
    if (*plain == '#' || *plain == ':' || strcmp(plain, JSCOPE_UNKNOWN_CALLEE) == 0) {
        jscope_buf_put_text(text, "\\x");
        jscope_buf_put_hex(text, (unsigned char)*plain++);
    }
    for (const char *slash; (slash = strstr(plain, "\\x")) != NULL; plain = slash + 1) {
        jscope_buf_put_escaped(text, plain, (size_t)(slash - plain));
        jscope_buf_put_text(text, "\\x5c");
    }
    jscope_buf_put_escaped(text, plain, strlen(plain));
}

struct jscope_name *jscope_symtab_name(struct jscope_symtab *symtab, const char *plain)
{
    struct jscope_buf *text = &symtab->scratch;
    jscope_buf_clear(text);
    symtab_escape(text, plain);
    if (text->error)
        return NULL;
    uint64_t ref = jscope_md5_ref(text->data, text->size);
    return symtab_intern(symtab, ref, (const char *)text->data, text->size, plain);
}

static int symtab_hex_digit(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    return digit >= 'a' && digit <= 'f' ? digit - 'a' + 10 : -1;
}

/* The byte for which an escape at the start of `text` stands, or 0. */
static int symtab_escaped_byte(const char *text, size_t length)
{
    if (length < 4 || text[0] != '\\' || text[1] != 'x')
        return 0;
    int high = symtab_hex_digit(text[2]), low = symtab_hex_digit(text[3]);
    return high < 0 || low < 0 ? 0 : high * 16 + low;
}

struct jscope_name *jscope_symtab_read_name(struct jscope_symtab *symtab, const char *text,
                                            size_t length)
{
    char *plain = jscope_alloc(symtab->heap, length + 1);
    if (!plain)
        return NULL;
    size_t used = 0;
    for (size_t at = 0; at < length; used++) {
        int byte = symtab_escaped_byte(text + at, length - at);
        plain[used] = (char)(byte ? byte : text[at]);
        at += byte ? 4 : 1;
    }
    plain[used] = '\0';
    struct jscope_name *name = jscope_symtab_name(symtab, plain);
    jscope_free(symtab->heap, plain, length + 1);
    return name;
}

struct jscope_name *jscope_symtab_copy_name(struct jscope_symtab *symtab,
                                            const struct jscope_name *name)
{
    return symtab_intern(symtab, name->ref, name->text, name->length, name->plain);
}

static uint64_t symtab_identity(const struct jscope_shape *shape)
{
    return jscope_hash_word(shape->name->ref, shape->hash);
}

struct jscope_shape *jscope_symtab_find(const struct jscope_symtab *symtab,
                                        const struct jscope_shape *like)
{
    struct jscope_shape *shape = jscope_map_get(&symtab->by_identity, symtab_identity(like));
    while (shape && (shape->ref != like->name->ref || shape->hash != like->hash))
        shape = shape->next_alike;
    return shape;
}

static int symtab_reserve(struct jscope_symtab *symtab)
{
    if (symtab->count == symtab->capacity) {
        size_t capacity = symtab->capacity * 2 + 16;
        struct jscope_shape **shapes = jscope_alloc(symtab->heap, capacity * sizeof *shapes);
        if (!shapes)
            return -ENOMEM;
        if (symtab->count)
            memcpy(shapes, symtab->shapes, symtab->count * sizeof *shapes);
        jscope_free(symtab->heap, symtab->shapes, symtab->capacity * sizeof *shapes);
        symtab->shapes = shapes;
        symtab->capacity = capacity;
    }
    return jscope_map_reserve(&symtab->by_identity);
}

int jscope_symtab_add(struct jscope_symtab *symtab, struct jscope_shape *shape)
{
    int error = symtab_reserve(symtab);
    if (error)
        return error;
    shape->ref = shape->name->ref;
    shape->next_alike = jscope_map_get(&symtab->by_identity, symtab_identity(shape));
    jscope_map_put(&symtab->by_identity, symtab_identity(shape), shape);
    symtab->shapes[symtab->count++] = shape;
    symtab->counter_total += shape->counter_count;
    symtab->name_total += shape->name->length;
    shape->name->latest = shape;
    return 0;
}

int jscope_shape_mismatch(const struct jscope_shape *a, const struct jscope_shape *b,
                          struct jscope_reason *reason)
{
    return jscope_reason_set(reason, -EEXIST,
                             "function '%.100s' of hash 0x%" PRIx64 " has %" PRIu32 ", %" PRIu32
                             " and %" PRIu32
                             " counters, call sites and value sites, but also %" PRIu32 ", %" PRIu32
                             " and %" PRIu32 "; a new shape needs a new hash",
                             a->name->text, a->hash, a->counter_count, a->sites[0], a->sites[1],
                             b->counter_count, b->sites[0], b->sites[1]);
}

static bool symtab_seen_is_before(struct jscope_value_count a, struct jscope_value_count b)
{
    return a.count != b.count ? a.count > b.count : a.value < b.value;
}

uint32_t jscope_value_count_add(struct jscope_value_count *list, uint32_t length, uint32_t capacity,
                                struct jscope_value_count seen)
{
    if (seen.count == 0)
        return length;
    uint32_t at = 0;
    while (at < length && list[at].value != seen.value)
        at++;
    if (at < length)
        seen.count = jscope_count_add(seen.count, list[at].count);
    else if (length < capacity)
        length++;
    else if (at > 0 && symtab_seen_is_before(seen, list[at - 1]))
        at--;
    else
        return length;
    for (; at > 0 && symtab_seen_is_before(seen, list[at - 1]); at--)
        list[at] = list[at - 1];
    list[at] = seen;
    return length;
}
