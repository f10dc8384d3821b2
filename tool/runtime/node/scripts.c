#include "runtime/node/scripts.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/index.h"

enum { /* words of a Script */
    SCRIPT_SOURCE = 1,
    SCRIPT_NAME = 2,
    SCRIPT_LINE_OFFSET = 3,
    SCRIPT_COLUMN_OFFSET = 4,
    SCRIPT_ID = 8,
    SCRIPT_WORDS
};

enum {
    LONGEST_NAME = 1024,
    LONGEST_SOURCE = 256 << 20,
    MOST_LINES = 4 << 20,
    LONGEST_KEPT_SOURCE = 64 << 10,
    LONGEST_LOGGED_SOURCE = 32 << 20,
    IDENTIFYING_UNITS = 1024
};

static void release_script(void *item)
{
    struct v8_script *script = item;
    free(script->name);
    free(script->line_starts.items);
    free(script);
}

struct v8_scripts v8_scripts_new(struct v8_heap *heap, struct code_log *log)
{
    return (struct v8_scripts){heap, log, {.release = release_script}, 0};
}

void v8_scripts_clear(struct v8_scripts *scripts)
{
    v8_objects_clear(&scripts->known);
    scripts->bytes = 0;
}

/* ---- Text ---- */

struct line_count {
    struct v8_script *script;
    uint32_t after_return; /* the position after the last carriage return */
};

static void count_lines(void *context, const uint16_t *units, size_t count)
{
    struct line_count *lines = context;
    struct v8_script *script = lines->script;
    for (size_t i = 0; i < count; i++) {
        uint16_t unit = units[i];
        if ((unit > '\r' && unit < 0x2028) ||
            (unit != '\n' && unit != '\r' && (unit | 1) != 0x2029))
            continue;
        uint32_t position = script->length + (uint32_t)i;
        if (unit == '\n' && position > 0 && position == lines->after_return)
            script->line_starts.items[script->line_starts.count - 1]++;
        else if (script->line_starts.count <= MOST_LINES)
            *vec_push(&script->line_starts) = position + 1;
        if (unit == '\r')
            lines->after_return = position + 1;
    }
    script->length += (uint32_t)count;
}

/* Unit by unit, so that it does not depend on how V8 has cut the string up. */
static void hash_units(void *context, const uint16_t *units, size_t count)
{
    uint64_t *hash = context;
    for (size_t i = 0; i < count; i++)
        *hash = hash_word(*hash, units[i]);
}

static uint64_t hash_string(struct v8_heap *heap, uint64_t string, size_t limit)
{
    uint64_t hash = 0;
    v8_visit_string(heap, string, 0, limit, hash_units, &hash);
    return hash;
}

/* Scripts that no name tells apart are named by their text, which is the same in every run. */
static void name_by_text(struct v8_scripts *scripts, struct v8_script *script, uint64_t source)
{
    bool is_unnamed =
        !script->name || !*script->name || strcmp(script->name, "evalmachine.<anonymous>") == 0;
    if (is_unnamed) {
        free(script->name);
        script->name =
            xformat("[eval-%08x]", (unsigned)hash_string(scripts->heap, source, LONGEST_SOURCE));
    }
    if (script->name[0] != '[' || script->length > LONGEST_KEPT_SOURCE || script->line_offset)
        return;
    char *text = v8_text(scripts->heap, source, LONGEST_KEPT_SOURCE);
    if (text)
        code_log_source(scripts->log, script->name, text, strlen(text));
    free(text);
}

/* A loader may have compiled the file in memory, and the file may have changed since. */
static void log_text(struct v8_scripts *scripts, struct v8_script *script, uint64_t source)
{
    if (script->name[0] == '[' || strncmp(script->name, "node:", 5) == 0 || script->line_offset ||
        script->length > LONGEST_LOGGED_SOURCE)
        return;
    char *text = v8_text(scripts->heap, source, LONGEST_LOGGED_SOURCE);
    if (text)
        script->logged = code_log_script(scripts->log, script->name, text, strlen(text));
    free(text);
}

/* ---- Scripts ---- */

/* A string that a collection is moving has no type, and can be read again in a moment. */
static bool read_script(struct v8_scripts *scripts, struct v8_script *script, const uint64_t *words)
{
    struct v8_heap *heap = scripts->heap;
    uint32_t name_type = v8_type(heap, words[SCRIPT_NAME]);
    uint32_t source_type = v8_type(heap, words[SCRIPT_SOURCE]);
    script->line_offset = v8_integer(words[SCRIPT_LINE_OFFSET]);
    script->column_offset = v8_integer(words[SCRIPT_COLUMN_OFFSET]);
    script->name = v8_text(heap, words[SCRIPT_NAME], LONGEST_NAME);
    if (name_type == V8_NO_TYPE || source_type == V8_NO_TYPE ||
        (v8_is_string_type(name_type) && !script->name))
        return false;
    *vec_push(&script->line_starts) = 0;
    struct line_count lines = {script, 0};
    if (!v8_visit_string(heap, words[SCRIPT_SOURCE], 0, LONGEST_SOURCE, count_lines, &lines) ||
        script->line_starts.count > MOST_LINES)
        script->line_starts.count = 0;
    name_by_text(scripts, script, words[SCRIPT_SOURCE]);
    log_text(scripts, script, words[SCRIPT_SOURCE]);
    return true;
}

/* An id is unique only in its isolate, and another isolate may come to use the address. */
static uint64_t identify(struct v8_heap *heap, const uint64_t *words)
{
    uint64_t hash = hash_word(words[SCRIPT_ID], v8_field(heap, words[SCRIPT_SOURCE], 8) >> 32);
    hash = hash_word(hash, hash_string(heap, words[SCRIPT_NAME], LONGEST_NAME));
    return hash_word(hash, hash_string(heap, words[SCRIPT_SOURCE], IDENTIFYING_UNITS));
}

const struct v8_script *v8_script_at(struct v8_scripts *scripts, uint64_t object)
{
    struct v8_heap *heap = scripts->heap;
    struct v8_script *script = v8_objects_find(&scripts->known, object);
    if (script && script->generation == heap->generation)
        return script;
    uint64_t words[SCRIPT_WORDS];
    if (!v8_read_as(heap, object, heap->layout.type_script, words, SCRIPT_WORDS))
        return NULL;
    uint64_t identity = identify(heap, words);
    if (!script || script->identity != identity) {
        /* Generated code can be freed, and its successor take all the same addresses, before a
         * sample is read. So a script is first trusted when nothing can have been freed. */
        if (v8_collected_since_sample(heap))
            return NULL;
        script = xcalloc(1, sizeof *script);
        script->object = object;
        script->identity = identity;
        if (!read_script(scripts, script, words)) {
            release_script(script);
            return NULL;
        }
        scripts->bytes += sizeof *script + strlen(script->name) +
                          script->line_starts.capacity * sizeof *script->line_starts.items;
        v8_objects_add(&scripts->known, object, script);
    }
    script->generation = heap->generation;
    return script;
}

/* The last line that starts at or before the position. It has no branch to mispredict, which
 * matters with a search for each row of each table. */
static size_t find_line(const struct v8_script *script, uint32_t position)
{
    const uint32_t *low = script->line_starts.items;
    for (size_t count = script->line_starts.count; count > 1; count -= count / 2)
        low += low[count / 2] <= position ? count / 2 : 0;
    return (size_t)(low - script->line_starts.items);
}

struct v8_place v8_script_place(const struct v8_script *script, int64_t position)
{
    if (!script || script->line_starts.count == 0 || position < 0 || position > script->length)
        return (struct v8_place){0, 0};
    size_t low = find_line(script, (uint32_t)position);
    int64_t line = (int64_t)low + 1 + script->line_offset;
    int64_t column =
        position - script->line_starts.items[low] + 1 + (low ? 0 : script->column_offset);
    return (struct v8_place){line > 0 ? (uint32_t)line : 0, column > 0 ? (uint32_t)column : 0};
}

struct v8_place v8_script_line(const struct v8_script *script, int64_t position)
{
    struct v8_place place = v8_script_place(script, position);
    return script && script_has_map(script->logged) ? place : (struct v8_place){place.line, 0};
}

/* The identifier or keyword with which a stretch of text starts. */
struct word {
    char letters[sizeof "while" + 1];
    size_t length;
    bool ended;
};

static void take_word(void *context, const uint16_t *units, size_t count)
{
    struct word *word = context;
    for (size_t i = 0; i < count && word->length + 1 < sizeof word->letters; i++) {
        int unit = units[i] < 0x80 ? units[i] : '_';
        word->ended |= !isalnum(unit) && unit != '_' && unit != '$';
        if (!word->ended)
            word->letters[word->length++] = (char)unit;
    }
}

bool v8_script_may_loop_at(struct v8_heap *heap, const struct v8_script *script, int64_t position)
{
    struct word word = {0};
    if (!script || position < 0)
        return false;
    return !v8_visit_string(heap, v8_field(heap, script->object, SCRIPT_SOURCE * sizeof(uint64_t)),
                            (size_t)position, sizeof word.letters - 1, take_word, &word) ||
           strcmp(word.letters, "for") == 0 || strcmp(word.letters, "while") == 0 ||
           strcmp(word.letters, "do") == 0;
}
