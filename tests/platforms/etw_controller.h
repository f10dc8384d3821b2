/* Stands in for Windows's ETW calls, which do nothing under Wine. It plays the controller, and
 * decodes events into lines of text with no help from the library. */
#ifndef TESTS_PLATFORMS_ETW_CONTROLLER_H
#define TESTS_PLATFORMS_ETW_CONTROLLER_H

#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <windows.h>

#include <evntprov.h>

enum {
    JSCRIPT = 1,
    COUNTERS
}; /* their handles */
enum {
    DISABLE,
    ENABLE,
    CAPTURE_STATE
};

static struct {
    _Atomic ULONGLONG keywords[3];
    bool is_registered[3], has_traits, refuses_counters;
    PENABLECALLBACK callback;
    void *context;
    SRWLOCK in_callback;
    void (*while_registering)(void), (*while_unregistering)(void);
    int failures_to_come;
    size_t writes, used;
    unsigned long long script_context, source_ids[64];
    char source_names[64][64];
    size_t source_count;
    char text[1 << 20];
} etw;

#define REQUIRE(condition) ((condition) ? (void)0 : (puts("broken: " #condition), exit(1)))

static void control(ULONG code, ULONGLONG keywords)
{
    AcquireSRWLockShared(&etw.in_callback);
    etw.keywords[JSCRIPT] = keywords;
    if (etw.callback)
        etw.callback(&(GUID){0}, code, 5, keywords, 0, NULL, etw.context);
    ReleaseSRWLockShared(&etw.in_callback);
}

static void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (etw.used > sizeof etw.text / 2) /* only a stress test says this much */
        etw.used = 0;
    etw.used += (size_t)vsprintf(etw.text + etw.used, format, arguments);
    va_end(arguments);
}

/* The lines since the last call. */
static const char *heard(void)
{
    etw.text[etw.used] = '\0';
    etw.used = 0;
    return etw.text;
}

static unsigned long long take(const unsigned char **at, size_t size)
{
    unsigned long long value = 0;
    memcpy(&value, *at, size);
    *at += size;
    return value;
}

static const char *take_text(const unsigned char **at)
{
    static wchar_t wide[32768];
    static char text[3 * 32768];
    for (size_t i = 0; (wide[i] = (wchar_t)take(at, 2)); i++)
        continue;
    REQUIRE(WideCharToMultiByte(CP_UTF8, WC_ERR_INVALID_CHARS, wide, -1, text, sizeof text, 0, 0));
    return text;
}

static void decode_source(const unsigned char **at)
{
    size_t slot = etw.source_count++ % 64;
    etw.source_ids[slot] = take(at, 8);
    REQUIRE(take(at, sizeof(void *)) == etw.script_context && take(at, 4) == 0);
    snprintf(etw.source_names[slot], sizeof *etw.source_names, "%s", take_text(at));
    say(" %s", etw.source_names[slot]);
}

static void decode_method(const unsigned char **at)
{
    REQUIRE(take(at, sizeof(void *)) == etw.script_context);
    say(" %llx", take(at, sizeof(void *)));
    say("+%llu", take(at, 8));
    take(at, 4);
    REQUIRE(take(at, 2) == 0 && take(at, 2) == 2);
    unsigned long long source = take(at, 8), line = take(at, 4), column = take(at, 4);
    const char *file = "?";
    for (size_t i = 0; i < 64; i++)
        file = etw.source_ids[i] == source ? etw.source_names[i] : file;
    say(" %s", take_text(at));
    if (source)
        say(" @%s:%llu:%llu", file, line, column);
}

static void decode_jscript(const EVENT_DESCRIPTOR *event, const unsigned char **at)
{
    static const struct {
        const char *name;
        int opcode, task;
        unsigned keyword;
    } manifest[43] = {[1] = {"DCStartInit", 14, 3, 2},    [2] = {"DCStartComplete", 12, 3, 2},
                      [3] = {"DCEndInit", 15, 3, 4},      [4] = {"DCEndComplete", 13, 3, 4},
                      [5] = {"MethodDCStart", 10, 3, 2},  [6] = {"MethodDCEnd", 11, 3, 4},
                      [7] = {"ContextDCStart", 10, 4, 2}, [8] = {"ContextDCEnd", 11, 4, 4},
                      [9] = {"MethodLoad", 10, 1, 1},     [10] = {"MethodUnload", 11, 1, 1},
                      [11] = {"ContextLoad", 10, 2, 1},   [39] = {"SourceDCStart", 12, 4, 2},
                      [40] = {"SourceDCEnd", 13, 4, 4},   [41] = {"SourceLoad", 12, 2, 1}};
    USHORT id = event->Id;
    REQUIRE(id < 43 && manifest[id].name && event->Version == 0 && event->Channel == 0);
    REQUIRE(event->Opcode == manifest[id].opcode && event->Task == manifest[id].task);
    REQUIRE(event->Keyword & manifest[id].keyword);
    const char *name = manifest[id].name;
    say("%s", name);
    if (strstr(name, "Context"))
        etw.script_context = take(at, sizeof(void *));
    if (strstr(name, "Source"))
        decode_source(at);
    if (strstr(name, "Method"))
        decode_method(at);
}

/* TraceLogging: the provider's name, and a schema that says how to read the fields. */
static void decode_described(const EVENT_DATA_DESCRIPTOR *data, const unsigned char **at)
{
    const unsigned char *traits = (void *)data[0].Ptr, *schema = (void *)data[1].Ptr;
    const unsigned char *end = schema + data[1].Size;
    REQUIRE(etw.has_traits && data[0].Reserved == 2 && data[1].Reserved == 1);
    REQUIRE(take(&traits, 2) == data[0].Size && take(&schema, 2) == data[1].Size);
    REQUIRE(take(&schema, 1) == 0);
    say("%s/%s", traits, schema);
    for (schema += strlen((char *)schema) + 1; schema < end; schema++) {
        say(" %s=", schema);
        schema += strlen((char *)schema) + 1;
        REQUIRE(*schema == 1 || *schema == 9 || *schema == 12);
        if (*schema == 1) {
            say("%s", take_text(at));
            continue;
        }
        union {
            unsigned long long bits;
            double real;
        } value = {take(at, 8)};
        *schema == 9 ? say("%lld", value.bits) : say("%g", value.real);
    }
    REQUIRE(schema == end);
}

static BOOLEAN WINAPI fake_enabled(REGHANDLE handle, const EVENT_DESCRIPTOR *event)
{
    REQUIRE(etw.is_registered[handle]);
    return (event->Keyword & etw.keywords[handle]) != 0;
}

static ULONG WINAPI fake_write(REGHANDLE handle, const EVENT_DESCRIPTOR *event, ULONG count,
                               EVENT_DATA_DESCRIPTOR *data)
{
    static unsigned char payload[65536 - 4096]; /* the rest is for a header and a stack */
    size_t size = 0;
    etw.writes++;
    if (!fake_enabled(handle, event))
        return ERROR_SUCCESS;
    if (etw.failures_to_come > 0) {
        etw.failures_to_come--;
        return ERROR_NOT_ENOUGH_MEMORY;
    }
    for (ULONG i = handle == COUNTERS ? 2 : 0; i < count; size += data[i++].Size) {
        REQUIRE(data[i].Reserved == 0 && size + data[i].Size <= sizeof payload);
        memcpy(payload + size, (void *)data[i].Ptr, data[i].Size);
    }
    const unsigned char *at = payload;
    REQUIRE(event->Level == 4 && (handle == JSCRIPT || event->Channel == 11));
    handle == JSCRIPT ? decode_jscript(event, &at) : decode_described(data, &at);
    REQUIRE(at == payload + size);
    say("\n");
    return ERROR_SUCCESS;
}

static ULONG WINAPI fake_register(const GUID *guid, PENABLECALLBACK callback, void *context,
                                  REGHANDLE *handle)
{
    static const char jscript[] =
        "\x41\x77\x27\x57\x38\x36\x4b\x4a\xbd\xba\x0a\xc6\xe4\x5d\xa5\x6c";
    static const char ours[] = "\x08\xd8\xe3\x58\x77\x6c\x6c\x5f\xd3\xb2\xe8\xe2\x7f\x51\x3f\x85";
    REGHANDLE which = memcmp(guid, jscript, 16) == 0 ? JSCRIPT : COUNTERS;
    REQUIRE(!etw.is_registered[which] && (which == JSCRIPT || memcmp(guid, ours, 16) == 0));
    if (which == COUNTERS && etw.refuses_counters)
        return ERROR_OUTOFMEMORY;
    if (which == JSCRIPT) {
        AcquireSRWLockExclusive(&etw.in_callback);
        etw.callback = callback;
        etw.context = context;
        ReleaseSRWLockExclusive(&etw.in_callback);
        if (etw.while_registering)
            etw.while_registering();
    }
    etw.is_registered[which] = true;
    *handle = which;
    return ERROR_SUCCESS;
}

static ULONG WINAPI fake_unregister(REGHANDLE handle)
{
    REQUIRE(etw.is_registered[handle]);
    if (handle == JSCRIPT) {
        if (etw.while_unregistering)
            etw.while_unregistering();
        AcquireSRWLockExclusive(&etw.in_callback); /* like Windows, it waits for callbacks */
        etw.callback = NULL;
        ReleaseSRWLockExclusive(&etw.in_callback);
    }
    etw.is_registered[handle] = false;
    return ERROR_SUCCESS;
}

static ULONG WINAPI fake_set_information(REGHANDLE handle, int class, void *traits, ULONG size)
{
    etw.has_traits = handle == COUNTERS && class == 2 && size == 11 &&
                     memcmp(traits, "\x0b\0jitscope", size) == 0;
    return ERROR_SUCCESS;
}

/* The library calls through these, and the linker prefers them to those of advapi32. */
void *__imp_EventRegister = fake_register, *__imp_EventUnregister = fake_unregister;
void *__imp_EventEnabled = fake_enabled, *__imp_EventWrite = fake_write;
void *__imp_EventSetInformation = fake_set_information;

#endif
