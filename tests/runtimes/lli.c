#include <stdio.h>

__attribute__((noinline)) static long hot(long n)
{
    long sum = 0;
    for (long i = 0; i < n; i++)
        sum = (sum * 31 + i) % 1009; /* the hot line */
    return sum;
}

__attribute__((noinline)) static long caller(long n)
{
    return hot(n) + 1;
}

int main(void)
{
    printf("%ld\n", caller(60000000));
    return 3;
}
