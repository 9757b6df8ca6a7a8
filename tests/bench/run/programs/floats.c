// Gravity between bodies, a Fourier transform there and back, and an LU factorisation.
#include <math.h>
#include <stdio.h>

#include "random.h"

enum { BODIES = 96, POINTS = 1 << 14, ORDER = 600 };

static double uniform(void) { return random32() / 4294967296.0 - 0.5; }

static double gravity(void) {
    static struct { double at[3], speed[3], mass; } bodies[BODIES];
    for (int i = 0; i < BODIES; i++) {
        for (int k = 0; k < 3; k++) bodies[i].at[k] = uniform();
        bodies[i].mass = 1 + uniform();
    }
    for (int step = 0; step < 6000; step++)
        for (int i = 0; i < BODIES; i++) {
            for (int j = i + 1; j < BODIES; j++) {
                double gap[3], squared = 0.01;
                for (int k = 0; k < 3; k++) gap[k] = bodies[i].at[k] - bodies[j].at[k], squared += gap[k] * gap[k];
                double pull = 1e-4 / (squared * sqrt(squared));
                for (int k = 0; k < 3; k++) {
                    bodies[i].speed[k] -= gap[k] * pull * bodies[j].mass;
                    bodies[j].speed[k] += gap[k] * pull * bodies[i].mass;
                }
            }
            for (int k = 0; k < 3; k++) bodies[i].at[k] += 1e-4 * bodies[i].speed[k];
        }
    return bodies[0].at[0];
}

static void transform(float *real, float *imaginary, double sign) {
    for (int i = 0; i < POINTS; i++) {
        int j = __builtin_bitreverse32(i) >> (32 - __builtin_ctz(POINTS));
        float a = real[i], b = imaginary[i];
        if (i < j) real[i] = real[j], imaginary[i] = imaginary[j], real[j] = a, imaginary[j] = b;
    }
    for (int half = 1; half < POINTS; half *= 2)
        for (int k = 0; k < half; k++) {
            float c = cos(sign * M_PI * k / half), s = sin(sign * M_PI * k / half);
            for (int i = k, j = k + half; i < POINTS; i += 2 * half, j += 2 * half) {
                float a = real[j] * c - imaginary[j] * s, b = real[j] * s + imaginary[j] * c;
                real[j] = real[i] - a, imaginary[j] = imaginary[i] - b, real[i] += a, imaginary[i] += b;
            }
        }
    for (int i = 0; i < POINTS; i++) real[i] /= sqrtf(POINTS), imaginary[i] /= sqrtf(POINTS);
}

static double log_determinant(void) {
    static double matrix[ORDER][ORDER];
    double sum = 0;
    for (int i = 0; i < ORDER; i++)
        for (int j = 0; j < ORDER; j++) matrix[i][j] = uniform() + (i == j) * ORDER;
    for (int k = 0; k < ORDER; sum += log(matrix[k][k]), k++)
        for (int i = k + 1; i < ORDER; i++) {
            double factor = matrix[i][k] / matrix[k][k];
            for (int j = k + 1; j < ORDER; j++) matrix[i][j] -= factor * matrix[k][j];
        }
    return sum;
}

int main(void) {
    static float real[POINTS], imaginary[POINTS];
    for (int i = 0; i < POINTS; i++) real[i] = uniform();
    for (int round = 0; round < 200; round++) transform(real, imaginary, round % 2 ? 1 : -1);
    printf("%.17g %.9g\n", gravity(), real[1]);
    for (int round = 0; round < 4; round++) printf("%.17g\n", log_determinant());
}
