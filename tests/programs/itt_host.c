/* usage: itt_host COLLECTOR
 * Sends a collector every event of Intel's JIT API, prints a digit for each result, and waits for
 * its input to end. An event is an array of 64-bit words here, as the API lays it out. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define WORD(pointer) ((uint64_t)(uintptr_t)(pointer))
#define PAIR(low, high) ((uint64_t)(low) | (uint64_t)(high) << 32)
#define SEND(event, ...) send(event, (uint64_t[]){__VA_ARGS__})

static unsigned (*notify)(unsigned event, void *data);
static unsigned char code[256];

static void send(unsigned event, void *data)
{
    printf("%u", notify(event, data));
}

static void send_loads(void)
{
    const uint32_t lines[] = {2, 10, 4, 20};
    SEND(13, 1, WORD("v1"), WORD(code), PAIR(4, 2), WORD(lines), 7, WORD("class"), WORD("v1.src"));
    SEND(21, 2, WORD("v2"), WORD(code + 8), PAIR(4, 2), WORD(lines), 0, WORD("v2.src"), WORD("m"));
    SEND(22, 3, WORD("v3"), WORD(code + 16), PAIR(4, 2), WORD(lines), 0, WORD("v3.src"), 0, 2);
    SEND(21, 4, WORD("split"), WORD(code + 24), 4, 0, 0, 0, 0);
    SEND(21, 4, 0, WORD(code + 32), 4, 0, 0, 0, 0);
    SEND(15, 4, 0, WORD(code + 25), 2, 0, 0, 0, 0);
    SEND(17, WORD(code + 32), 4, 0);
}

/* The innermost call comes first, and the middle one last. */
static void send_inlined(void)
{
    const uint32_t outer[] = {2, 1, 6, 2, 8, 3}, middle[] = {1, 11, 4, 12}, inner[] = {2, 21};
    SEND(16, PAIR(12, 11), WORD("inner"), WORD(code + 67), PAIR(2, 1), WORD(inner), 0, WORD("i.c"));
    SEND(21, 10, WORD("outer"), WORD(code + 64), PAIR(8, 3), WORD(outer), 0, WORD("o.c"), 0);
    SEND(16, PAIR(11, 10), WORD("mid"), WORD(code + 66), PAIR(4, 2), WORD(middle), 0, WORD("m.c"));
}

static void send_unloads(void)
{
    SEND(21, 20, WORD("unloaded"), WORD(code + 96), 4, 0, 0, 0, 0);
    SEND(14, 20);
    SEND(21, 21, WORD("overwritten"), WORD(code + 104), 4, 0, 0, 0, 0);
    SEND(21, 22, WORD("successor"), WORD(code + 104), 4, 0, 0, 0, 0);
    send(2, NULL);
}

static void send_refused(void)
{
    SEND(14, 21);
    send(13, NULL);
    SEND(99, 1);
    SEND(21, 30, WORD("empty"), WORD(code), 0, 0, 0, 0, 0);
    SEND(21, 31, WORD("nowhere"), 0, 4, 0, 0, 0, 0);
    SEND(15, 32, 0, WORD(code + 128), 4, 0, 0, 0, 0);
}

int main(int count, char **words)
{
    void *collector = count == 2 ? dlopen(words[1], RTLD_NOW) : NULL;
    void *symbol = collector ? dlsym(collector, "NotifyEvent") : NULL;
    if (!symbol)
        return 1;
    memcpy(&notify, &symbol, sizeof notify);
    memset(code, 0x90, sizeof code);
    send_loads();
    send_inlined();
    send_unloads();
    putchar(' ');
    send_refused();
    putchar('\n');
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    return 0;
}
