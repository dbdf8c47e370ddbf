// Rank 0's own graph: the job's, with one dynamic actor, an envoy, in the place of each chain that is away.
#ifndef LEVADA_RUN_CLUSTER_HOME_H
#define LEVADA_RUN_CLUSTER_HOME_H

#include "engine/run/cluster/chain.h"
#include "engine/run/cluster/item.h"

// It is the first member of its actor's state.
typedef struct envoy {
  levada_actor_type type;
  levada_variant variant;
  levada_port ports[LEVADA_MAX_PORTS + 1]; // The inputs come first.
  size_t values[LEVADA_MAX_PORTS];
  char port_names[LEVADA_MAX_PORTS][8];
  const chain *whole;
  size_t input_count, port_count, room_bytes;
} envoy;

void envoy_init(envoy *self, const chain *whole, levada_outcome (*fire)(levada_firing *firing));

// For `fire`: whether what is left of the spans holds an item's inputs, or has room for its results; and whether an
// input has ended short of an item.
bool envoy_has_inputs(const envoy *self, const levada_firing *firing);
bool envoy_has_room(const envoy *self, const levada_firing *firing);
bool envoy_has_ended(const envoy *self, const levada_firing *firing);

// Consumes an item's inputs. Null when memory runs out.
letter *envoy_take(const envoy *self, levada_firing *firing, uint64_t topic, const item_head *head);

// Produces an item's results; or with a null letter, zeros.
void envoy_give(const envoy *self, levada_firing *firing, letter *results);

// `envoys` is as the set's chains, with null for one that stays. Destroy the graph also after a failure.
levada_status home_graph_create(const levada_graph *graph, const chain_set *set, envoy *const *envoys,
                                levada_graph **out_graph, levada_error *error);

// `options` are those of a job on one node. A `rehearsed` job is only timed.
levada_status home_job_create(levada_graph *home, const levada_settings *options, bool rehearsed, levada_job **out_job,
                              levada_error *error);

// Whether the actors that stay may be run only to time them.
bool home_can_rehearse(const levada_graph *graph);

// Rehearses the actors that stay, which gives each chain a real item, to be recycled, and the time that they take for
// one. A chain that got no item keeps null.
void home_sample(const levada_graph *graph, const chain_set *set, const levada_settings *options, letter **out_items,
                 double *out_item_ns);

#endif
