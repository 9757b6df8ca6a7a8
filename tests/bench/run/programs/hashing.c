// SHA-256, a table-driven CRC-32 and a 64-bit multiplicative hash over one buffer.
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "random.h"

enum { SIZE = 1 << 20 };

static uint32_t words[SIZE / 4], round_constants[64], state[8], crc_tables[4][256];

static uint32_t rotate(uint32_t word, int bits) { return word >> bits | word << (32 - bits); }
static uint32_t fraction(double root) { return (root - floor(root)) * 4294967296.0; }

static void prepare(void) {
    for (int found = 0, number = 2; found < 64; number++) {
        int divisor = 2;
        while (number % divisor) divisor++;
        if (divisor < number) continue;
        if (found < 8) state[found] = fraction(sqrt(number));
        round_constants[found++] = fraction(cbrt(number));
    }
    for (uint32_t byte = 0; byte < 256; byte++)
        for (uint32_t bit = 0, crc = byte; bit < 32; bit++)
            crc_tables[bit / 8][byte] = crc = crc >> 1 ^ (crc & 1) * 0xEDB88320;
}

static void sha256_block(const uint32_t *block) {
    uint32_t w[64], a = state[0], b = state[1], c = state[2], d = state[3], e = state[4], f = state[5], g = state[6], h = state[7];
    for (int i = 0; i < 16; i++) w[i] = __builtin_bswap32(block[i]);
    for (int i = 16; i < 64; i++)
        w[i] = w[i - 16] + w[i - 7] + (rotate(w[i - 15], 7) ^ rotate(w[i - 15], 18) ^ w[i - 15] >> 3) +
               (rotate(w[i - 2], 17) ^ rotate(w[i - 2], 19) ^ w[i - 2] >> 10);
#pragma unroll 8
    for (int i = 0; i < 64; i++) {
        uint32_t first = h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + ((e & f) ^ (~e & g)) + round_constants[i] + w[i];
        uint32_t second = (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
        h = g, g = f, f = e, e = d + first, d = c, c = b, b = a, a = first + second;
    }
    state[0] += a, state[1] += b, state[2] += c, state[3] += d, state[4] += e, state[5] += f, state[6] += g, state[7] += h;
}

static uint32_t crc32(uint32_t crc) {
    for (int i = 0; i < SIZE / 4; i++) {
        crc ^= words[i];
        crc = crc_tables[3][crc & 255] ^ crc_tables[2][crc >> 8 & 255] ^ crc_tables[1][crc >> 16 & 255] ^ crc_tables[0][crc >> 24];
    }
    return crc;
}

static uint64_t multiplicative(uint64_t seed) {
    uint64_t lanes[4] = {seed, seed + 1, seed + 2, seed + 3}, word;
    for (int i = 0; i < SIZE / 4; i += 8)
        for (int lane = 0; lane < 4; lane++) {
            memcpy(&word, &words[i + 2 * lane], 8);
            lanes[lane] = __builtin_rotateleft64(lanes[lane] + word * 0x9E3779B97F4A7C15u, 31) * 0xD1342543DE82EF95u;
        }
    return lanes[0] ^ lanes[1] ^ lanes[2] ^ lanes[3];
}

int main(void) {
    uint64_t hash = 0;
    uint32_t crc = ~0u;
    prepare();
    for (int i = 0; i < SIZE / 4; i++) words[i] = random32();
    for (int round = 0; round < 100; round++)
        for (int i = 0; i < SIZE / 4; i += 16) sha256_block(words + i);
    for (int round = 0; round < 200; round++) crc = crc32(crc);
    for (int round = 0; round < 2000; round++) hash = multiplicative(hash);
    printf("%08x %08x %016llx\n", state[0], crc, (unsigned long long)hash);
}
