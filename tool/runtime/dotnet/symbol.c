/* Signatures are in ECMA-335, II.23.2. */
#include "runtime/dotnet/symbol.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"

enum element {
    ELEMENT_POINTER = 0x0f,
    ELEMENT_REFERENCE = 0x10,
    ELEMENT_VALUE_TYPE = 0x11,
    ELEMENT_CLASS = 0x12,
    ELEMENT_TYPE_PARAMETER = 0x13,
    ELEMENT_ARRAY = 0x14,
    ELEMENT_INSTANCE = 0x15,
    ELEMENT_FUNCTION = 0x1b,
    ELEMENT_VECTOR = 0x1d,
    ELEMENT_METHOD_PARAMETER = 0x1e,
    ELEMENT_REQUIRED = 0x1f,
    ELEMENT_OPTIONAL = 0x20
};

enum {
    CALL_GENERIC = 0x10,
    CALL_INSTANCE = 0x20,
    CALL_EXPLICIT = 0x40,
    MOST_DEPTH = 64,
    MOST_RANK = 32,
    LONGEST_SYMBOL = 4096
};

/* Columns. A TypeRef's name and namespace are where a TypeDef's are. */
enum {
    TYPE_SCOPE = 0,
    TYPE_NAME = 1,
    TYPE_NAMESPACE = 2,
    TYPE_FIRST_METHOD = 5,
    METHOD_NAME = 3,
    METHOD_SIGNATURE = 4,
    ASSEMBLY_REF_NAME = 6
};

struct speller {
    const struct metadata *metadata;
    const char *nesting; /* goes between a type and one inside it */
    struct bytes in;
    char text[LONGEST_SYMBOL];
    size_t length;
};

static void put_bytes(struct speller *speller, struct bytes bytes)
{
    size_t spare = sizeof speller->text - 1 - speller->length;
    size_t size = bytes.size < spare ? bytes.size : spare;
    if (size)
        memcpy(speller->text + speller->length, bytes.data, size);
    speller->length += size;
}

static void put(struct speller *speller, const char *text)
{
    put_bytes(speller, (struct bytes){(const uint8_t *)text, strlen(text), false});
}

static void put_number(struct speller *speller, long long number)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%lld", number);
    put(speller, digits);
}

/* ---- From metadata ---- */

static struct bytes text_of(const struct metadata *metadata, enum metadata_table table,
                            uint32_t row, unsigned column)
{
    return metadata_text(metadata, metadata_value(metadata, table, row, column));
}

static void put_class(struct speller *speller, enum metadata_table table, uint32_t row,
                      unsigned depth)
{
    const struct metadata *metadata = speller->metadata;
    uint32_t outer = 0;
    if (table == TABLE_TYPE_REF) {
        uint32_t scope = metadata_value(metadata, table, row, TYPE_SCOPE);
        outer = scope % 4 == 3 ? scope / 4 : 0;
        if (scope % 4 == 2) {
            put(speller, "[");
            put_bytes(speller, text_of(metadata, TABLE_ASSEMBLY_REF, scope / 4, ASSEMBLY_REF_NAME));
            put(speller, "]");
        }
    } else {
        uint32_t nesting = metadata_search(metadata, TABLE_NESTED_CLASS, 0, row);
        if (metadata_value(metadata, TABLE_NESTED_CLASS, nesting, 0) == row)
            outer = metadata_value(metadata, TABLE_NESTED_CLASS, nesting, 1);
    }
    if (outer && depth < MOST_DEPTH) {
        put_class(speller, table, outer, depth + 1);
        put(speller, speller->nesting);
    }
    struct bytes space = text_of(metadata, table, row, TYPE_NAMESPACE);
    put_bytes(speller, space);
    put(speller, space.size ? "." : "");
    put_bytes(speller, text_of(metadata, table, row, TYPE_NAME));
}

static void put_coded_class(struct speller *speller, uint32_t coded)
{
    if (coded % 4 > 1)
        speller->in = BYTES_FAILED;
    else
        put_class(speller, coded % 4 ? TABLE_TYPE_REF : TABLE_TYPE_DEF, coded / 4, 0);
}

static void put_shape(struct speller *speller)
{
    long long sizes[MOST_RANK] = {0}, lowest[MOST_RANK] = {0};
    uint32_t rank = metadata_unsigned(&speller->in), size_count = metadata_unsigned(&speller->in);
    for (uint32_t i = 0; i < size_count && i < MOST_RANK; i++)
        sizes[i] = metadata_unsigned(&speller->in);
    uint32_t bound_count = metadata_unsigned(&speller->in);
    for (uint32_t i = 0; i < bound_count && i < MOST_RANK; i++)
        lowest[i] = metadata_signed(&speller->in);
    put(speller, "[");
    for (uint32_t i = 0; i < rank && i < MOST_RANK; i++) {
        put(speller, i ? "," : "");
        if (sizes[i] && lowest[i] == 0) {
            put_number(speller, sizes[i]);
        } else if (i < bound_count) {
            put_number(speller, lowest[i]);
            put(speller, "...");
            if (sizes[i])
                put_number(speller, lowest[i] + sizes[i] - 1);
        }
    }
    put(speller, "]");
}

static void put_type(struct speller *speller, unsigned depth);

static void put_types(struct speller *speller, const char *open, uint32_t count, const char *close,
                      unsigned depth)
{
    put(speller, open);
    for (uint32_t i = 0; i < count && !speller->in.failed; i++) {
        put(speller, i ? "," : "");
        put_type(speller, depth);
    }
    put(speller, close);
}

static void put_signature(struct speller *speller, const char *name, unsigned depth)
{
    static const char *const conventions[16] = {[1] = "unmanaged cdecl ",
                                                [2] = "unmanaged stdcall ",
                                                [3] = "unmanaged thiscall ",
                                                [4] = "unmanaged fastcall ",
                                                [5] = "vararg ",
                                                [9] = "unmanaged "};
    uint8_t call = bytes_u8(&speller->in);
    put(speller, call & CALL_INSTANCE ? "instance " : "");
    put(speller, call & CALL_EXPLICIT ? "explicit " : "");
    put(speller, conventions[call % 16] ? conventions[call % 16] : "");
    if (call & CALL_GENERIC)
        metadata_unsigned(&speller->in);
    uint32_t count = metadata_unsigned(&speller->in);
    put_type(speller, depth);
    put(speller, " ");
    put(speller, name);
    put_types(speller, "(", count, ")", depth);
}

static void put_compound(struct speller *speller, enum element element, unsigned depth)
{
    uint32_t modifier;
    switch (element) {
    case ELEMENT_POINTER:
    case ELEMENT_REFERENCE:
    case ELEMENT_VECTOR:
        put_type(speller, depth);
        put(speller, element == ELEMENT_POINTER ? "*" : element == ELEMENT_VECTOR ? "[]" : "&");
        break;
    case ELEMENT_VALUE_TYPE:
    case ELEMENT_CLASS:
        put(speller, element == ELEMENT_CLASS ? "class " : "valuetype ");
        put_coded_class(speller, metadata_unsigned(&speller->in));
        break;
    case ELEMENT_TYPE_PARAMETER:
    case ELEMENT_METHOD_PARAMETER:
        put(speller, element == ELEMENT_TYPE_PARAMETER ? "!" : "!!");
        put_number(speller, metadata_unsigned(&speller->in));
        break;
    case ELEMENT_ARRAY:
        put_type(speller, depth);
        put_shape(speller);
        break;
    case ELEMENT_INSTANCE:
        put_type(speller, depth);
        put_types(speller, "<", metadata_unsigned(&speller->in), ">", depth);
        break;
    case ELEMENT_FUNCTION:
        put(speller, "method ");
        put_signature(speller, "*", depth);
        break;
    case ELEMENT_REQUIRED:
    case ELEMENT_OPTIONAL:
        modifier = metadata_unsigned(&speller->in);
        put_type(speller, depth);
        put(speller, element == ELEMENT_REQUIRED ? " modreq(" : " modopt(");
        put_coded_class(speller, modifier);
        put(speller, ")");
        break;
    default:
        speller->in = BYTES_FAILED;
    }
}

static void put_type(struct speller *speller, unsigned depth)
{
    static const char *const simple[] = {NULL,
                                         "void",
                                         "bool",
                                         "char",
                                         "int8",
                                         "uint8",
                                         "int16",
                                         "uint16",
                                         "int32",
                                         "uint32",
                                         "int64",
                                         "uint64",
                                         "float32",
                                         "float64",
                                         "string",
                                         [0x16] = "typedref",
                                         [0x18] = "native int",
                                         "native uint",
                                         [0x1c] = "object"};
    uint8_t element = bytes_u8(&speller->in);
    if (depth > MOST_DEPTH)
        speller->in = BYTES_FAILED;
    else if (element < COUNT_OF(simple) && simple[element])
        put(speller, simple[element]);
    else
        put_compound(speller, element, depth + 1);
}

/* ---- From an event's text ---- */

static bool is_in_word(char letter)
{
    return isalnum((unsigned char)letter) || letter & 0x80 || (letter && strchr("._`+", letter));
}

/* Gives the length of the words that it spelled anew, or 0. */
static size_t put_respelled(struct speller *speller, const char *text)
{
    static const char *const words[][2] = {{"class System.String", "string"},
                                           {"class System.Object", "object"},
                                           {"value class", "valuetype"},
                                           {"unsigned int8", "uint8"},
                                           {"unsigned int16", "uint16"},
                                           {"unsigned int32", "uint32"},
                                           {"unsigned int64", "uint64"},
                                           {"unsigned int", "native uint"},
                                           {"int", "native int"},
                                           {"wchar", "char"}};
    /* A dynamic method's types are mere addresses, which would differ from run to run. */
    if (strncmp(text, "pMT: ", 5) == 0) {
        put(speller, "?");
        return 5 + strspn(text + 5, "0123456789abcdefABCDEFx");
    }
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        size_t length = strlen(words[i][0]);
        if (strncmp(text, words[i][0], length) == 0 && !is_in_word(text[length])) {
            put(speller, words[i][1]);
            return length;
        }
    }
    return 0;
}

/* The event has two spaces where the name belongs. */
static void put_event_signature(struct speller *speller, const char *signature, const char *name)
{
    const char *gap = strstr(signature, "  (");
    if (!gap) {
        put(speller, name);
        put(speller, "()");
        return;
    }
    for (const char *at = signature; *at;) {
        size_t done = at == signature || !is_in_word(at[-1]) ? put_respelled(speller, at) : 0;
        if (at == gap + 1)
            put(speller, name);
        else if (!done)
            put_bytes(speller, (struct bytes){(const uint8_t *)at, 1, false});
        at += done ? done : 1;
    }
}

/* ---- Methods ---- */

bool symbol_is_defined(const struct method_names *names, const struct metadata *metadata)
{
    uint32_t row = names->token & 0xffffff;
    struct bytes name = text_of(metadata, TABLE_METHOD, row, METHOD_NAME);
    if (names->token >> 24 != TABLE_METHOD || !bytes_equal(name, names->name, strlen(names->name)))
        return false;
    uint32_t owner = metadata_search(metadata, TABLE_TYPE_DEF, TYPE_FIRST_METHOD, row);
    struct bytes type = text_of(metadata, TABLE_TYPE_DEF, owner, TYPE_NAME);
    /* An event escapes the commas of a name that the compiler made. */
    size_t length = 0;
    while (length < type.size && !strchr(",[]&*+\\", type.data[length]))
        length++;
    return length && memmem(names->type, strlen(names->type), type.data, length);
}

void symbol_read_names(const struct metadata *metadata, uint32_t token, char **type, char **name)
{
    uint32_t row = token & 0xffffff;
    struct speller speller = {.metadata = metadata, .nesting = "+"};
    put_class(&speller, TABLE_TYPE_DEF,
              metadata_search(metadata, TABLE_TYPE_DEF, TYPE_FIRST_METHOD, row), 0);
    *type = xstrndup(speller.text, speller.length);
    speller.length = 0;
    put_bytes(&speller, text_of(metadata, TABLE_METHOD, row, METHOD_NAME));
    *name = xstrndup(speller.text, speller.length);
}

char *symbol_spell(const struct method_names *names, const char *assembly,
                   const struct metadata *metadata)
{
    char *name = xformat("[%s] %s::%s", assembly, names->type, names->name);
    struct speller speller = {.metadata = metadata, .nesting = "/", .in = BYTES_FAILED};
    if (metadata) {
        speller.in =
            metadata_blob(metadata, metadata_value(metadata, TABLE_METHOD, names->token & 0xffffff,
                                                   METHOD_SIGNATURE));
        put_signature(&speller, name, 0);
    }
    if (speller.in.failed) {
        speller.length = 0;
        put_event_signature(&speller, names->signature, name);
    }
    free(name);
    return xstrndup(speller.text, speller.length);
}
