// A network's layers as actors of a graph. A token is one value, so a firing is one batch.
#ifndef LEVADA_NN_LAYERS_ACTORS_H
#define LEVADA_NN_LAYERS_ACTORS_H

#include "workloads/nn/layers/net.h"

#include <levada/graph.h>

typedef struct nn_actors nn_actors;

typedef struct nn_actor_options {
  const char *prefix; // Before each actor's name; may be null.
  size_t most;        // Consecutive layers share an actor, as far as is needed to stay within so many.
  bool tf32;
} nn_actor_options;

// `sources` names the "ACTOR.PORT" that writes each of the net's inputs, as tensors of its shape; null for one that has
// no elements. The net and the result must outlive the graph. Destroy the result also after a failure.
levada_status nn_actors_add(levada_graph *graph, const nn_net *net, const char *const *sources,
                            const nn_actor_options *options, nn_actors **out_actors, levada_error *error);
void nn_actors_destroy(nn_actors *actors);

// The "ACTOR.PORT" that writes an output, as tensors of its shape; null for one that is constant or has no elements.
// The text is the graph's.
const char *nn_actors_output(const nn_actors *actors, size_t output);

#endif
