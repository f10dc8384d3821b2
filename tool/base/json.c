#include "base/json.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/text.h"

static void begin_value(struct json *json, const char *key)
{
    if (json->after_value)
        putc_unlocked(',', json->out);
    if (key)
        fprintf(json->out, "\"%s\":", key);
    json->after_value = true;
}

static void open_bracket(struct json *json, const char *key, char bracket)
{
    begin_value(json, key);
    putc_unlocked(bracket, json->out);
    json->after_value = false;
}

static void close_bracket(struct json *json, char bracket)
{
    putc_unlocked(bracket, json->out);
    json->after_value = true;
}

void json_begin_object(struct json *json, const char *key)
{
    open_bracket(json, key, '{');
}

void json_end_object(struct json *json)
{
    close_bracket(json, '}');
}

void json_begin_array(struct json *json, const char *key)
{
    open_bracket(json, key, '[');
}

void json_end_array(struct json *json)
{
    close_bracket(json, ']');
}

void json_string(struct json *json, const char *key, const char *text)
{
    begin_value(json, key);
    text_put_json(json->out, text);
}

void json_name(struct json *json, const char *key, const char *text)
{
    char *escaped = text_escape(text);
    json_string(json, key, escaped);
    free(escaped);
}

/* Without printf, because integers are most of every export. */
void json_integer(struct json *json, const char *key, int64_t number)
{
    char digits[20];
    size_t count = 0;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do {
        digits[count++] = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest > 0);

    begin_value(json, key);
    if (number < 0)
        putc_unlocked('-', json->out);
    while (count > 0)
        putc_unlocked(digits[--count], json->out);
}

void json_real(struct json *json, const char *key, double number)
{
    begin_value(json, key);
    fprintf(json->out, "%.15g", isfinite(number) ? number : 0);
}

void json_address(struct json *json, const char *key, uint64_t address)
{
    begin_value(json, key);
    fprintf(json->out, "\"0x%" PRIx64 "\"", address);
}

void json_raw(struct json *json, const char *key, const char *text)
{
    begin_value(json, key);
    fputs(text, json->out);
}
