/* The instructions that can be reached from one address, and the most believable path to each.
 *
 * Compilers keep the frame the same on all paths to an instruction, so one path tells it. The
 * danger is a path that does not exist: one that runs on past a call that never returns. */
#ifndef UNWIND_ANALYSIS_GRAPH_H
#define UNWIND_ANALYSIS_GRAPH_H

#include "unwind/analysis/code.h"

enum { NODE_LIMIT = 32768 };
#define NO_NODE UINT32_MAX

/* What a path costs. Running on from a call into padding, or into a block that has another way in,
 * is what a call that never returns looks like. */
enum { COST_OF_CALL = 1, COST_OF_JOIN = 64, COST_OF_PADDING = 4096 };

struct node {
    uint64_t address;
    uint32_t next, taken; /* successors */
    uint32_t cost;        /* of the best path; NO_NODE if there is none */
    uint32_t parent;      /* on that path */
    uint8_t isa, state, size, flow;
    bool explored : 1, conditional : 1, is_padding : 1, is_jump_target : 1, is_data : 1;
    bool queued : 1, tried : 1;
    bool is_mere_jump : 1; /* an indirect one that no epilogue leads to */
};

struct graph {
    struct code *code;
    struct range ranges[2]; /* if the first is not empty, jumps that leave both are not followed */

    struct node *nodes; /* the origin is the first */
    uint32_t count, explored, capacity;
    uint32_t *index; /* twice `capacity` long */
    bool is_open;    /* some jump may lead where we cannot follow */
    bool has_dynamic_frame;
    uint64_t probe_address; /* of a comparison of SP with `probe_limit`, if that is a slot */
    uint8_t probe_limit;
};

/* Out of memory, these mark the attempt as starved and leave the graph short. */
void graph_init(struct graph *graph, struct code *code, struct code_address origin);
/* Only before anything is explored. */
void graph_move_origin(struct graph *graph, struct code_address origin);
/* Goes on until `limit` instructions are decoded, and prices the paths. True if nothing is left. */
bool graph_explore(struct graph *graph, uint32_t limit);
void graph_free(struct graph *graph);

/* Gives NO_NODE unless a path leads there. */
uint32_t graph_find(const struct graph *graph, uint64_t address);

/* The nodes from the origin to `last`, which the caller frees; NULL when out of memory. */
uint32_t *graph_path(struct graph *graph, uint32_t last, size_t *length);

#endif
