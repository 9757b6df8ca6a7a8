// Compresses generated text with LZ77 and an adaptive range coder, and expands it again.
#include <stdio.h>
#include <string.h>

#include "random.h"

enum { SIZE = 6 << 20, WINDOW = 1 << 16, MIN_MATCH = 4, MAX_MATCH = 255 + MIN_MATCH };

static uint8_t text[SIZE + MAX_MATCH], packed[SIZE], unpacked[SIZE];
static int32_t newest[1 << 16], older[WINDOW];
static struct { uint16_t is_match[2], literal[256][256], length[256], distance[2][256]; } model;

typedef struct { uint32_t low, high, code; uint8_t *at; int decoding; } Coder;

static int code_bit(Coder *c, uint16_t *zero_odds, int bit) {
    uint32_t odds = *zero_odds ^ 2048, middle = c->low + (uint32_t)((uint64_t)(c->high - c->low) * odds >> 12);
    if (c->decoding) bit = c->code > middle;
    if (bit) c->low = middle + 1, odds -= odds >> 5;
    else c->high = middle, odds += (4096 - odds) >> 5;
    *zero_odds = odds ^ 2048;
    while ((c->low ^ c->high) >> 24 == 0) {
        if (c->decoding) c->code = c->code << 8 | *c->at++;
        else *c->at++ = c->low >> 24;
        c->low <<= 8, c->high = c->high << 8 | 255;
    }
    return bit;
}

static int code_byte(Coder *c, uint16_t *tree, int byte) {
    int node = 1;
    for (int shift = 7; shift >= 0; shift--) node = node << 1 | code_bit(c, &tree[node], byte >> shift & 1);
    return node & 255;
}

static int32_t remember(int at) {
    uint32_t word;
    memcpy(&word, text + at, 4);
    int32_t *head = &newest[word * 2654435761u >> 16];
    older[at % WINDOW] = *head;
    *head = at;
    return older[at % WINDOW];
}

static size_t pack(void) {
    Coder c = {0, ~0u, 0, packed, 0};
    for (int at = 0, matched = 0; at < SIZE;) {
        int best = 0, distance = 0, limit = SIZE - at < MAX_MATCH ? SIZE - at : MAX_MATCH;
        for (int from = remember(at), tries = 24; from && at - from < WINDOW && tries--; from = older[from % WINDOW]) {
            int length = 0;
            while (length < limit && text[from + length] == text[at + length]) length++;
            if (length > best) best = length, distance = at - from;
        }
        if ((matched = code_bit(&c, &model.is_match[matched], best >= MIN_MATCH))) {
            code_byte(&c, model.length, best - MIN_MATCH);
            code_byte(&c, model.distance[0], distance >> 8);
            code_byte(&c, model.distance[1], distance & 255);
            while (at++, --best) remember(at);
        } else {
            code_byte(&c, model.literal[at ? text[at - 1] : 0], text[at]);
            at++;
        }
    }
    for (int shift = 24; shift >= 0; shift -= 8) *c.at++ = c.low >> shift;
    return c.at - packed;
}

static void unpack(void) {
    Coder c = {0, ~0u, 0, packed, 1};
    for (int i = 0; i < 4; i++) c.code = c.code << 8 | *c.at++;
    memset(&model, 0, sizeof model);
    for (int at = 0, matched = 0; at < SIZE;) {
        if ((matched = code_bit(&c, &model.is_match[matched], 0))) {
            int length = code_byte(&c, model.length, 0) + MIN_MATCH;
            int distance = code_byte(&c, model.distance[0], 0) << 8;
            distance |= code_byte(&c, model.distance[1], 0);
            for (; length--; at++) unpacked[at] = unpacked[at - distance];
        } else {
            unpacked[at] = code_byte(&c, model.literal[at ? unpacked[at - 1] : 0], 0);
            at++;
        }
    }
}

int main(void) {
    for (int at = 0; at < SIZE; text[at++] = ' ')
        for (uint32_t word = random32() % (1 + random32() % 9000) * 48271 + 7; word; word /= 23)
            text[at++] = 'a' + word % 23;
    size_t bytes = pack();
    unpack();
    printf("%zu bytes\n", bytes);
    return memcmp(text, unpacked, SIZE) != 0;
}
