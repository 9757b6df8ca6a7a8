// Compiles a small Forth to bytecode, and interprets recursion, a sieve and Collatz sequences.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ADD, SUB, MUL, DIV, MOD, LESS, EQUAL, DUP, DROP, SWAP, OVER, LOAD, STORE, PRINT, RETURN,
       PUSH, CALL, JUMP, JUMP_IF_ZERO };

static const char *const PRIMITIVES[] = {"+", "-", "*", "/", "mod", "<", "=", "dup", "drop", "swap", "over", "@", "!", ".", ";"};

static char source[] =
    ": fib dup 2 < if exit then dup 1 - fib swap 2 - fib + ; "
    ": steps 0 swap begin 1 over < while dup 2 mod if 3 * 1 + else 2 / then swap 1 + swap repeat drop ; "
    ": collatz 0 swap begin dup while swap over steps + swap 1 - repeat drop ; "
    ": strike dup dup * begin dup 2000000 < while 1 over ! over + repeat drop drop ; "
    ": primes 0 2 begin dup 2000000 < while dup @ 0 = if dup strike swap 1 + swap then 1 + repeat drop ; "
    ": main 33 fib . 80000 collatz . primes . ;";

static int32_t code[1024];
static int64_t cells[2000000];

static int compile(void) {
    struct { const char *name; int start; } words[16];
    int count = 0, end = 0, open[16], depth = 0;
    for (char *word = strtok(source, " "); word; word = strtok(NULL, " ")) {
        int primitive = 0, defined = 0;
        while (primitive < PUSH && strcmp(word, PRIMITIVES[primitive])) primitive++;
        while (defined < count && strcmp(word, words[defined].name)) defined++;
        if (primitive < PUSH) code[end++] = primitive;
        else if (defined < count) code[end++] = CALL, code[end++] = words[defined].start;
        else if (!strcmp(word, ":")) words[count].name = strtok(NULL, " "), words[count++].start = end;
        else if (!strcmp(word, "exit")) code[end++] = RETURN;
        else if (!strcmp(word, "begin")) open[depth++] = end;
        else if (!strcmp(word, "if") || !strcmp(word, "while")) code[end++] = JUMP_IF_ZERO, open[depth++] = end++;
        else if (!strcmp(word, "else")) code[end++] = JUMP, code[open[depth - 1]] = end + 1, open[depth - 1] = end++;
        else if (!strcmp(word, "then")) code[open[--depth]] = end;
        else if (!strcmp(word, "repeat")) depth -= 2, code[end++] = JUMP, code[end++] = open[depth], code[open[depth + 1]] = end;
        else code[end++] = PUSH, code[end++] = atoi(word);
    }
    return words[count - 1].start;
}

int main(void) {
    int64_t stack[256], *below = stack, top = 0, other;
    const int32_t *returns[256], **caller = returns, *at = code + compile();
    for (;;) switch (*at++) {
        case ADD: top = *--below + top; break;
        case SUB: top = *--below - top; break;
        case MUL: top = *--below * top; break;
        case DIV: top = *--below / top; break;
        case MOD: top = *--below % top; break;
        case LESS: top = *--below < top; break;
        case EQUAL: top = *--below == top; break;
        case DUP: *below++ = top; break;
        case DROP: top = *--below; break;
        case SWAP: other = below[-1], below[-1] = top, top = other; break;
        case OVER: *below++ = top, top = below[-2]; break;
        case LOAD: top = cells[top]; break;
        case STORE: cells[top] = *--below, top = *--below; break;
        case PRINT: printf("%lld\n", (long long)top), top = *--below; break;
        case PUSH: *below++ = top, top = *at++; break;
        case CALL: *caller++ = at + 1, at = code + *at; break;
        case JUMP: at = code + *at; break;
        case JUMP_IF_ZERO: at = top ? at + 1 : code + *at, top = *--below; break;
        case RETURN:
            if (caller == returns) return 0;
            at = *--caller;
    }
}
