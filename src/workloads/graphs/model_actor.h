// A model as a graph file sees it: one actor, whose ports are its inputs and then its outputs.
#ifndef LEVADA_GRAPHS_MODEL_ACTOR_H
#define LEVADA_GRAPHS_MODEL_ACTOR_H

#include <levada/actor.h>

typedef struct model_actor {
  levada_actor_type type; // Only names its ports. It never joins a graph.
  levada_port ports[LEVADA_MAX_PORTS + 1];
  struct network *net;
} model_actor;

// Destroy it also after a failure.
levada_status model_actor_open(const char *path, model_actor **out_model, levada_error *error);
void model_actor_destroy(model_actor *self);

#endif
