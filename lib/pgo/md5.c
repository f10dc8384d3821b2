#include "pgo/md5.h"

#include <string.h>

/* Entry i is the whole part of 2^32 * |sin(i + 1)|. */
static const uint32_t md5_sines[64] = {
    0xd76aa478, 0xe8c7b756, 0x242070db, 0xc1bdceee, 0xf57c0faf, 0x4787c62a, 0xa8304613, 0xfd469501,
    0x698098d8, 0x8b44f7af, 0xffff5bb1, 0x895cd7be, 0x6b901122, 0xfd987193, 0xa679438e, 0x49b40821,
    0xf61e2562, 0xc040b340, 0x265e5a51, 0xe9b6c7aa, 0xd62f105d, 0x02441453, 0xd8a1e681, 0xe7d3fbc8,
    0x21e1cde6, 0xc33707d6, 0xf4d50d87, 0x455a14ed, 0xa9e3e905, 0xfcefa3f8, 0x676f02d9, 0x8d2a4c8a,
    0xfffa3942, 0x8771f681, 0x6d9d6122, 0xfde5380c, 0xa4beea44, 0x4bdecfa9, 0xf6bb4b60, 0xbebfbc70,
    0x289b7ec6, 0xeaa127fa, 0xd4ef3085, 0x04881d05, 0xd9d4d039, 0xe6db99e5, 0x1fa27cf8, 0xc4ac5665,
    0xf4292244, 0x432aff97, 0xab9423a7, 0xfc93a039, 0x655b59c3, 0x8f0ccc92, 0xffeff47d, 0x85845dd1,
    0x6fa87e4f, 0xfe2ce6e0, 0xa3014314, 0x4e0811a1, 0xf7537e82, 0xbd3af235, 0x2ad7d2bb, 0xeb86d391};

static uint32_t md5_step(uint32_t sum, uint32_t base, unsigned shift)
{
    return base + (sum << shift | sum >> (32 - shift));
}

static void md5_block(uint32_t state[4], const unsigned char *block)
{
    const uint32_t *sine = md5_sines;
    uint32_t a = state[0], b = state[1], c = state[2], d = state[3], words[16];
    for (size_t i = 0; i < 16; i++, block += 4)
        words[i] = block[0] | (uint32_t)block[1] << 8 | (uint32_t)block[2] << 16 |
                   (uint32_t)block[3] << 24;

    for (size_t i = 0; i < 16; i += 4, sine += 4) {
        a = md5_step(a + words[i] + sine[0] + (d ^ (b & (c ^ d))), b, 7);
        d = md5_step(d + words[i + 1] + sine[1] + (c ^ (a & (b ^ c))), a, 12);
        c = md5_step(c + words[i + 2] + sine[2] + (b ^ (d & (a ^ b))), d, 17);
        b = md5_step(b + words[i + 3] + sine[3] + (a ^ (c & (d ^ a))), c, 22);
    }
    for (size_t i = 0; i < 16; i += 4, sine += 4) {
        a = md5_step(a + words[(5 * i + 1) % 16] + sine[0] + (c ^ (d & (b ^ c))), b, 5);
        d = md5_step(d + words[(5 * i + 6) % 16] + sine[1] + (b ^ (c & (a ^ b))), a, 9);
        c = md5_step(c + words[(5 * i + 11) % 16] + sine[2] + (a ^ (b & (d ^ a))), d, 14);
        b = md5_step(b + words[5 * i % 16] + sine[3] + (d ^ (a & (c ^ d))), c, 20);
    }
    for (size_t i = 0; i < 16; i += 4, sine += 4) {
        a = md5_step(a + words[(3 * i + 5) % 16] + sine[0] + (b ^ c ^ d), b, 4);
        d = md5_step(d + words[(3 * i + 8) % 16] + sine[1] + (a ^ b ^ c), a, 11);
        c = md5_step(c + words[(3 * i + 11) % 16] + sine[2] + (d ^ a ^ b), d, 16);
        b = md5_step(b + words[(3 * i + 14) % 16] + sine[3] + (c ^ d ^ a), c, 23);
    }
    for (size_t i = 0; i < 16; i += 4, sine += 4) {
        a = md5_step(a + words[7 * i % 16] + sine[0] + (c ^ (b | ~d)), b, 6);
        d = md5_step(d + words[(7 * i + 7) % 16] + sine[1] + (b ^ (a | ~c)), a, 10);
        c = md5_step(c + words[(7 * i + 14) % 16] + sine[2] + (a ^ (d | ~b)), d, 15);
        b = md5_step(b + words[(7 * i + 5) % 16] + sine[3] + (d ^ (c | ~a)), c, 21);
    }
    state[0] += a;
    state[1] += b;
    state[2] += c;
    state[3] += d;
}

uint64_t jscope_md5_ref(const void *data, size_t size)
{
    uint32_t state[4] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476};
    const unsigned char *bytes = data;
    size_t left = size;
    for (; left >= 64; left -= 64, bytes += 64)
        md5_block(state, bytes);

    unsigned char tail[128] = {0};
    size_t tail_size = left < 56 ? 64 : 128;
    memcpy(tail, bytes, left);
    tail[left] = 0x80;
    for (size_t i = 0; i < 8; i++)
        tail[tail_size - 8 + i] = (unsigned char)((uint64_t)size * 8 >> (8 * i));
    for (size_t at = 0; at < tail_size; at += 64)
        md5_block(state, tail + at);
    return (uint64_t)state[1] << 32 | state[0];
}
