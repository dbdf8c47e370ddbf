// Clusters (docs/clusters.md). Under Open MPI's `mpirun`, rank 0 goes on as a single process would, and its flows and
// trainings use the other ranks, which only serve. A process has one cluster, and the cluster one job at a time.
#ifndef LEVADA_CLUSTER_H
#define LEVADA_CLUSTER_H

#include <levada/catalogue.h>

// Starts MPI if a launcher started several ranks; otherwise it does nothing, and gives rank 0. `catalogue` is where
// this rank finds the actors that it is sent, and must last until it has left.
LEVADA_API levada_status levada_cluster_join(const levada_catalogue *catalogue, size_t *out_rank, levada_error *error);

// For a rank above 0: works for rank 0 until that leaves. `options` may be null, or hold this rank's own `device`,
// `threads` and `transfer`, as for levada_job_create.
LEVADA_API levada_status levada_cluster_serve(const levada_settings *options, levada_error *error);

// On a rank that serves: makes rank 0's run return LEVADA_INTERRUPTED. Safe in a signal handler.
LEVADA_API void levada_cluster_stop(void);

// For every rank, after its last job is destroyed. Does nothing without a cluster.
LEVADA_API void levada_cluster_leave(void);

#endif
