// A CAL actor or network as a graph file sees it: one actor, with the ports of its file.
#ifndef LEVADA_GRAPHS_CAL_ACTOR_H
#define LEVADA_GRAPHS_CAL_ACTOR_H

#include "engine/graph/graph.h"
#include "workloads/cal/network/network.h"

typedef struct path_set {
  char **paths;
  size_t count;
} path_set;

typedef struct cal_actor {
  levada_actor_type type; // Only names its ports. It never joins a graph.
  levada_port ports[LEVADA_MAX_PORTS + 1];
  path_set roots, natives;
  char prefix[GRAPH_MAX_NAME + 1];
  cal_compiler *compiler;
  cal_network *network;
} cal_actor;

// Destroy it also after a failure.
levada_status cal_actor_create(cal_actor **out_actor, levada_error *error);
void cal_actor_destroy(cal_actor *self);

// Copies `path`.
levada_status path_set_add(path_set *set, const char *path, levada_error *error);

// Follows its roots. `name` is the actor's in the graph. With `dry`, a setting may still hold a "$NAME".
levada_status cal_actor_open(cal_actor *self, const char *name, const char *path, const levada_settings *settings,
                             bool dry, levada_error *error);

#endif
