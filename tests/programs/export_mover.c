/* Reports two functions, moves both with one call to a range that overlaps, and removes one. */
#include "jitscope.h"

int main(void)
{
    static unsigned char code[48];
    struct jitscope *scope = NULL;
    return jitscope_open(NULL, &scope) || jitscope_add(scope, code, 16, "a") ||
           jitscope_add(scope, code + 16, 16, "b") || jitscope_move(scope, code, code + 16, 32) ||
           jitscope_remove(scope, code + 16, 0) || jitscope_close(scope);
}
