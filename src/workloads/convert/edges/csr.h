// Sorted edges as the arrays of compressed sparse rows, and the two files that hold them.
#ifndef LEVADA_CONVERT_EDGES_CSR_H
#define LEVADA_CONVERT_EDGES_CSR_H

#include "workloads/convert/edges/store.h"
#include "workloads/flow/output.h"

typedef struct csr_graph {
  levada_actor *actor;
  output *out;
  edge_order order;
  uint64_t entries; // Distinct edges.
  bool undirected;
  bool sums; // A repeated edge has the sum of its weights, and not the first.
} csr_graph;

// `ids` holds the id of each vertex, and is null unless they were renumbered.
levada_status csr_write_npz(const csr_graph *graph, const uint64_t *ids, levada_error *error);

// A directed graph is left with each edge turned round.
levada_status csr_write_sg(csr_graph *graph, levada_error *error);

#endif
