/* Adds, moves and removes one function at made-up addresses, for each line of its input. */
#include <stdio.h>

#include "jitscope.h"

int main(void)
{
    struct jitscope *scope;
    jitscope_open(NULL, &scope);
    for (int byte; (byte = getchar()) != EOF;) {
        if (byte != '\n')
            continue;
        jitscope_add(scope, (void *)0x1000, 48, "probed");
        jitscope_move(scope, (void *)0x1000, (void *)0x2000, 48);
        jitscope_remove(scope, (void *)0x2000, 0);
    }
    return jitscope_close(scope);
}
