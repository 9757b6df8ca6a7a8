// Blurs an image, searches it for motion, multiplies matrices and draws a fractal, on vectors.
#include <stdio.h>
#include <wasm_simd128.h>

#include "random.h"

enum { WIDTH = 1024, HEIGHT = 512, ORDER = 256 };

static uint8_t frames[2][HEIGHT][WIDTH];
static float a[ORDER][ORDER], b[ORDER][ORDER], c[ORDER][ORDER];

static uint32_t lane_sum(v128_t v) {
    v = wasm_i32x4_add(v, wasm_i32x4_shuffle(v, v, 2, 3, 0, 1));
    return wasm_i32x4_extract_lane(v, 0) + wasm_i32x4_extract_lane(v, 1);
}

static void blur(uint8_t to[][WIDTH], uint8_t from[][WIDTH]) {
    for (int y = 1; y < HEIGHT - 1; y++)
        for (int x = 1; x < WIDTH - 17; x += 16) {
            v128_t low = wasm_i16x8_splat(8), high = low;
            for (int dy = -1; dy <= 1; dy++)
                for (int dx = -1; dx <= 1; dx++) {
                    v128_t pixels = wasm_v128_load(&from[y + dy][x + dx]);
                    low = wasm_i16x8_add(low, wasm_i16x8_shl(wasm_u16x8_extend_low_u8x16(pixels), !dx + !dy));
                    high = wasm_i16x8_add(high, wasm_i16x8_shl(wasm_u16x8_extend_high_u8x16(pixels), !dx + !dy));
                }
            wasm_v128_store(&to[y][x], wasm_u8x16_narrow_i16x8(wasm_u16x8_shr(low, 4), wasm_u16x8_shr(high, 4)));
        }
}

static uint32_t best_match(int top, int left) {
    uint32_t best = ~0u;
    for (int shift = 0; shift < 256; shift++) {
        v128_t sums = wasm_i16x8_splat(0);
        for (int y = top; y < top + 16; y++) {
            v128_t p = wasm_v128_load(&frames[0][y][left]), q = wasm_v128_load(&frames[1][y + shift / 16][left + shift % 16]);
            v128_t gap = wasm_v128_or(wasm_u8x16_sub_sat(p, q), wasm_u8x16_sub_sat(q, p));
            sums = wasm_i16x8_add(sums, wasm_i16x8_add(wasm_u16x8_extend_low_u8x16(gap), wasm_u16x8_extend_high_u8x16(gap)));
        }
        uint32_t sum = lane_sum(wasm_i32x4_dot_i16x8(sums, wasm_i16x8_splat(1)));
        if (sum < best) best = sum;
    }
    return best;
}

static void multiply(void) {
    for (int i = 0; i < ORDER; i++)
        for (int j = 0; j < ORDER; j += 32) {
            v128_t sums[8] = {0};
            for (int k = 0; k < ORDER; k++)
                for (int n = 0; n < 8; n++)
                    sums[n] = wasm_f32x4_add(sums[n], wasm_f32x4_mul(wasm_f32x4_splat(a[i][k]), wasm_v128_load(&b[k][j + 4 * n])));
            for (int n = 0; n < 8; n++) wasm_v128_store(&c[i][j + 4 * n], sums[n]);
        }
}

static uint32_t escape_steps(float left, float top) {
    v128_t cx = wasm_f32x4_add(wasm_f32x4_splat(left), wasm_f32x4_make(0, .0005f, .001f, .0015f));
    v128_t cy = wasm_f32x4_splat(top), x = cx, y = cy, steps = wasm_i32x4_splat(0);
    for (int step = 0; step < 300; step++) {
        v128_t xx = wasm_f32x4_mul(x, x), yy = wasm_f32x4_mul(y, y);
        v128_t inside = wasm_f32x4_lt(wasm_f32x4_add(xx, yy), wasm_f32x4_splat(4));
        if (!wasm_v128_any_true(inside)) break;
        steps = wasm_i32x4_sub(steps, inside);
        y = wasm_f32x4_add(wasm_f32x4_mul(wasm_f32x4_add(x, x), y), cy);
        x = wasm_f32x4_add(wasm_f32x4_sub(xx, yy), cx);
    }
    return lane_sum(steps);
}

int main(void) {
    uint32_t motion = 0, steps = 0;
    for (int i = 0; i < WIDTH * HEIGHT; i++) frames[0][i / WIDTH][i % WIDTH] = random32();
    for (int round = 0; round < 600; round++) {
        blur(frames[~round & 1], frames[round & 1]);
        for (int left = 0; left < WIDTH - 32; left += 16) motion += best_match(round % (HEIGHT - 32), left);
    }
    for (int i = 0; i < ORDER * ORDER; i++) a[i / ORDER][i % ORDER] = b[i % ORDER][i / ORDER] = random32() % 64 / 8.f;
    for (int round = 0; round < 80; round++) multiply(), a[round][round] = c[round][0] / 1024;
    for (int y = 0; y < 1000; y++)
        for (int x = 0; x < 1500; x++) steps += escape_steps(x * .002f - 2, y * .002f - 1);
    printf("%u %.9g %u\n", motion, c[7][9], steps);
}
