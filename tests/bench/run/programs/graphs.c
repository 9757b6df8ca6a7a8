// Builds a graph with malloc, finds shortest paths with a heap, and sorts them through qsort.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "random.h"

enum { NODES = 20000, DEGREE = 6 };

typedef struct Edge { struct Edge *next; int to; uint32_t length; } Edge;
typedef struct { uint32_t distance; int node; } Visit;

static Edge *edges[NODES];
static uint32_t distances[NODES];
static Visit heap[NODES * DEGREE + 2];
static int queued;

static void push(Visit visit) {
    int at = ++queued;
    for (; at > 1 && heap[at / 2].distance > visit.distance; at /= 2) heap[at] = heap[at / 2];
    heap[at] = visit;
}

static Visit pop(void) {
    Visit first = heap[1], last = heap[queued--];
    int at = 1;
    for (int child; (child = 2 * at) <= queued; at = child) {
        child += child < queued && heap[child + 1].distance < heap[child].distance;
        if (heap[child].distance >= last.distance) break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

static void search(int start) {
    memset(distances, 255, sizeof distances);
    for (push((Visit){distances[start] = 0, start}); queued;) {
        Visit visit = pop();
        if (visit.distance > distances[visit.node]) continue;
        for (Edge *edge = edges[visit.node]; edge; edge = edge->next)
            if (visit.distance + edge->length < distances[edge->to])
                push((Visit){distances[edge->to] = visit.distance + edge->length, edge->to});
    }
}

static int compare(const void *a, const void *b) {
    uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;
    return (first > second) - (first < second);
}

int main(void) {
    for (int round = 0; round < 30; round++) {
        for (int i = 0; i < NODES * DEGREE; i++) {
            Edge *edge = malloc(sizeof *edge + random32() % 32), **list = &edges[random32() % NODES];
            *edge = (Edge){*list, random32() % NODES, random32() % 1000};
            *list = edge;
        }
        search(round);
        qsort(distances, NODES, sizeof *distances, compare);
        printf("%u\n", distances[NODES / 2]);
        for (int node = 0; node < NODES; node++)
            for (Edge *edge; (edge = edges[node]); free(edge)) edges[node] = edge->next;
    }
}
