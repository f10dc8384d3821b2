/* Streams compact JSON that is also safe inside an HTML script element.
 *
 * Each value takes its key, which is NULL in an array and at the top. Keys are our own constants,
 * and are not escaped. Write errors stay in the FILE. */
#ifndef TOOL_BASE_JSON_H
#define TOOL_BASE_JSON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct json {
    FILE *out;
    bool after_value; /* so the next one needs a comma */
};

void json_begin_object(struct json *json, const char *key);
void json_end_object(struct json *json);
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);

void json_string(struct json *json, const char *key, const char *text);

/* A string with control characters written \xNN, for a name that will be shown. */
void json_name(struct json *json, const char *key, const char *text);

void json_integer(struct json *json, const char *key, int64_t number);

/* JSON has no infinity and no NaN, so those become 0. */
void json_real(struct json *json, const char *key, double number);

/* As a string in hex, since readers' numbers are exact only up to 2^53. */
void json_address(struct json *json, const char *key, uint64_t address);

/* Text that is JSON already. */
void json_raw(struct json *json, const char *key, const char *text);

#endif
