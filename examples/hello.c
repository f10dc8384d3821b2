/* The smallest JIT. Try: jitscope record -- build/examples/hello && jitscope report */
#include <jitscope.h>
#include <string.h>
#include <sys/mman.h>
#ifdef __aarch64__ /* counts its argument down to 0 */
static const uint32_t loop[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#else
static const uint8_t loop[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#endif

int main(void)
{
    struct jitscope *scope;
    jitscope_open(NULL, &scope);
    char *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANON, -1, 0);
    __builtin___clear_cache(memcpy(code, loop, sizeof loop), code + sizeof loop);
    jitscope_add(scope, code, sizeof loop, "count_down");
    ((void (*)(long))code)(1000000000);
    return jitscope_close(scope);
}
