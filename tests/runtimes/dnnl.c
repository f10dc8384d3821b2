/* Multiplies matrices with a kernel that oneDNN generates. */
#include <stdio.h>

#include <dnnl.h>

enum {
    SIDE = 384,
    CELLS = SIDE * SIDE
};

int main(void)
{
    static float input[CELLS], product[CELLS];
    for (int i = 0; i < CELLS; i++)
        input[i] = (float)(i % 3);
    for (int i = 0; i < 200; i++)
        dnnl_sgemm('N', 'N', SIDE, SIDE, SIDE, 1, input, SIDE, input, SIDE, 0, product, SIDE);
    printf("%g\n", (double)product[1]);
    return 3;
}
