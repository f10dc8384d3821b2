#include "export/html_block.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/memory.h"
#include "base/message.h"

void html_block_begin_plain(struct html_block *block, FILE *page, const char *name)
{
    *block = (struct html_block){.json.out = page, .page = page};
    fprintf(page, "<script id=\"data-%s\" type=\"application/json\">", name);
    json_begin_object(&block->json, NULL);
}

void html_block_begin_packed(struct html_block *block, FILE *page, const char *name)
{
    *block = (struct html_block){.page = page};
    block->json.out = open_memstream(&block->text, &block->length);
    if (!block->json.out)
        exit(message_fail("out of memory"));
    fprintf(page, "<script id=\"data-%s\" type=\"application/zlib\">", name);
    json_begin_object(&block->json, NULL);
}

static void put_base64(FILE *out, const uint8_t *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < size; at += 3) {
        uint32_t group = 0;
        for (size_t i = 0; i < 3; i++)
            group = group << 8 | (at + i < size ? bytes[at + i] : 0U);
        for (size_t i = 0; i < 4; i++)
            putc_unlocked(at + i <= size ? digits[group >> (18 - 6 * i) & 63] : '=', out);
    }
}

static void pack(struct html_block *block)
{
    bool is_whole = !ferror(block->json.out);
    is_whole &= fclose(block->json.out) == 0;
    uLongf size = compressBound(block->length);
    uint8_t *packed = xmalloc(size);
    if (!is_whole || compress(packed, &size, (const Bytef *)block->text, block->length) != Z_OK)
        exit(message_fail("out of memory"));
    put_base64(block->page, packed, size);
    free(packed);
    free(block->text);
}

void html_block_end(struct html_block *block)
{
    json_end_object(&block->json);
    if (block->json.out != block->page)
        pack(block);
    fputs("</script>\n", block->page);
}

void html_put_columns(struct json *json, const char *key, const char *const *names,
                      const void *rows, size_t count)
{
    size_t width = 0;
    while (names[width])
        width++;
    json_begin_object(json, key);
    for (size_t column = 0; column < width; column++) {
        json_begin_array(json, names[column]);
        for (size_t row = 0; row < count; row++) {
            int64_t value;
            memcpy(&value, (const char *)rows + (row * width + column) * sizeof value,
                   sizeof value);
            json_integer(json, NULL, value);
        }
        json_end_array(json);
    }
    json_end_object(json);
}

void html_put_texts(struct json *json, const char *key, const struct interner *texts)
{
    json_begin_array(json, key);
    for (size_t i = 0; i < texts->texts.count; i++)
        json_name(json, NULL, texts->texts.items[i]);
    json_end_array(json);
}
