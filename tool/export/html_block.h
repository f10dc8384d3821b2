/* The page's data lies in blocks: script elements with a JSON object each. The page unpacks a block
 * only when it needs it. html/blocks.js is the reader. */
#ifndef TOOL_EXPORT_HTML_BLOCK_H
#define TOOL_EXPORT_HTML_BLOCK_H

#include "base/interner.h"
#include "base/json.h"

struct html_block {
    struct json json; /* inside the object */
    FILE *page;
    char *text;
    size_t length;
};

/* A plain block is JSON as it is, so that a search of the file finds it. A packed one is deflated,
 * in base64. The block must stay where it is until its end. */
void html_block_begin_plain(struct html_block *block, FILE *page, const char *name);
void html_block_begin_packed(struct html_block *block, FILE *page, const char *name);
void html_block_end(struct html_block *block);

/* Writes rows as an object with an array for each column, which packs better. A row is a struct
 * with an int64_t for each name, and the names end with NULL. */
void html_put_columns(struct json *json, const char *key, const char *const *names,
                      const void *rows, size_t count);

/* Writes an array of names, in the order of their numbers. */
void html_put_texts(struct json *json, const char *key, const struct interner *texts);

#endif
