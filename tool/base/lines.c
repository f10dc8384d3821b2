#include "base/lines.h"

#include <stdlib.h>
#include <string.h>

#include "base/message.h"

enum {
    SNIFF_BYTES = 64 << 10,
    /* Of a longer line only the start is kept; no reader takes one that long. */
    LONGEST_LINE = 4 * INPUT_MAX_NAME
};

static const char utf8_mark[] = "\xef\xbb\xbf";

static enum lines_encoding guess_encoding(const uint8_t *data, size_t size)
{
    if (size >= 2 && data[0] == 0xff && data[1] == 0xfe)
        return LINES_UTF16_LITTLE;
    if (size >= 2 && data[0] == 0xfe && data[1] == 0xff)
        return LINES_UTF16_BIG;
    if (size >= 4 && data[0] && !data[1] && data[2] && !data[3])
        return LINES_UTF16_LITTLE;
    if (size >= 4 && !data[0] && data[1] && !data[2] && data[3])
        return LINES_UTF16_BIG;
    return LINES_BYTES;
}

void lines_begin(struct lines *lines, const struct input *input)
{
    size_t sniffed = input->size < SNIFF_BYTES ? input->size : SNIFF_BYTES;
    bool old_mac = !memchr(input->data, '\n', sniffed) && memchr(input->data, '\r', sniffed);
    *lines = (struct lines){
        .input = input,
        .encoding = guess_encoding(input->data, input->size),
        .separator = old_mac ? '\r' : '\n',
    };
    if (lines->encoding == LINES_BYTES)
        return;
    lines->decoder =
        iconv_open("UTF-8", lines->encoding == LINES_UTF16_BIG ? "UTF-16BE" : "UTF-16LE");
    if ((intptr_t)lines->decoder == -1)
        exit(message_fail("cannot convert %s from UTF-16; save it as UTF-8", input->path));
}

void lines_end(struct lines *lines)
{
    if (lines->decoder)
        iconv_close(lines->decoder);
    free(lines->converted.items);
}

static uint32_t unit_at(const struct lines *lines, size_t offset)
{
    const uint8_t *bytes = lines->input->data + offset;
    if (lines->encoding == LINES_BYTES)
        return bytes[0];
    bool big = lines->encoding == LINES_UTF16_BIG;
    return (uint32_t)bytes[!big] << 8 | bytes[big];
}

/* Half of a surrogate pair becomes the replacement character. */
static void convert_utf16(struct lines *lines, char *from, size_t left)
{
    size_t capacity = left / 2 * 3;
    lines->converted.count = 0;
    vec_reserve(&lines->converted, capacity + 1);
    char *to = lines->converted.items;
    while (iconv(lines->decoder, &from, &left, &to, &capacity) == (size_t)-1) {
        to = stpcpy(to, "\xef\xbf\xbd");
        capacity -= 3;
        from += 2;
        left -= 2;
    }
    *to = '\0';
    lines->text = lines->converted.items;
    lines->length = (size_t)(to - lines->text);
}

static void read_utf16_line(struct lines *lines)
{
    size_t start = lines->next, end = start, size = lines->input->size;
    while (end + 2 <= size && unit_at(lines, end) != (uint32_t)lines->separator)
        end += 2;
    lines->ended = end + 2 <= size;
    lines->next = lines->ended ? end + 2 : end;
    convert_utf16(lines, (char *)lines->input->data + start,
                  end - start < LONGEST_LINE ? end - start : LONGEST_LINE);
}

static void read_byte_line(struct lines *lines)
{
    size_t left = lines->input->size - lines->next;
    lines->text = (const char *)lines->input->data + lines->next;
    const char *end = memchr(lines->text, lines->separator, left);
    lines->ended = end;
    lines->length = end ? (size_t)(end - lines->text) : left;
    lines->next += lines->length + lines->ended;
}

/* Files that were joined have a byte-order mark in the middle too. */
static void drop_marks(struct lines *lines)
{
    size_t size = sizeof utf8_mark - 1;
    while (lines->length >= size && memcmp(lines->text, utf8_mark, size) == 0) {
        lines->marked = true;
        lines->text += size;
        lines->length -= size;
    }
}

bool lines_next(struct lines *lines)
{
    size_t unit = lines->encoding == LINES_BYTES ? 1 : 2, size = lines->input->size;
    for (; lines->next + unit <= size && unit_at(lines, lines->next) == 0; lines->next += unit) {
        if (lines->skipped_zeros == 0)
            lines->first_zero = lines->next;
        lines->skipped_zeros += unit;
    }
    if (lines->next + unit > size)
        return false;
    lines->offset = lines->next;
    lines->number++;
    if (lines->encoding == LINES_BYTES)
        read_byte_line(lines);
    else
        read_utf16_line(lines);
    drop_marks(lines);

    while (!lines->ended && lines->length > 0 && lines->text[lines->length - 1] == '\0')
        lines->length--;
    lines->carriage_return = lines->ended && lines->separator == '\r';
    for (; lines->length > 0 && lines->text[lines->length - 1] == '\r'; lines->length--)
        lines->carriage_return = true;
    return true;
}
