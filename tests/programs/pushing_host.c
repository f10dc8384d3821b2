/* A JIT that describes its frames and keeps no frame pointer, in a scope with no options. It prints
 * its pid, and then `outer` calls `inner`, which spins for good. For x86-64. */
#include <jitscope.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const unsigned char code[2][8] = {
    {0x53, 0xe8, 2, 0, 0, 0, 0x5b, 0xc3},             /* push rbx; call inner; pop rbx; ret */
    {0x53, 0x48, 0xff, 0xcf, 0xeb, 0xfb, 0x5b, 0xc3}, /* push rbx; dec rdi; jmp back; ... */
};

int main(void)
{
    struct jitscope *scope;
    char *page = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (jitscope_open(NULL, &scope) != 0)
        return 1;
    memcpy(page, code, sizeof code);
    for (size_t i = 0; i < 2; i++) {
        struct jitscope_notes *notes = jitscope_notes_new(scope);
        jitscope_notes_frame(notes, 1, JITSCOPE_X64_RSP, 16);
        jitscope_notes_return(notes, 7, 1);
        jitscope_add_code(scope, &(struct jitscope_code){.size = sizeof(struct jitscope_code),
                                                         .start = (uintptr_t)page + 8 * i,
                                                         .length = 8,
                                                         .name = i ? "inner" : "outer",
                                                         .notes = notes});
        jitscope_notes_free(notes);
    }
    printf("%d %p\n", getpid(), __builtin_frame_address(0)); /* which gives main a frame pointer */
    fflush(stdout);
    ((void (*)(void))(uintptr_t)page)();
    return jitscope_close(scope);
}
