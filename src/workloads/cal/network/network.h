// A flat network: specialised actors, and the channels between them.
#ifndef LEVADA_CAL_NETWORK_H
#define LEVADA_CAL_NETWORK_H

#include "workloads/cal/front/front.h"

enum { CAL_DEFAULT_BUFFER = 512 };
#define CAL_OUTSIDE SIZE_MAX

typedef struct cal_instance {
  const char *name; // Its path, as "outer/inner". Unique, and fit to name an actor of a graph.
  cal_place place;
  cal_entity *actor;
} cal_instance;

// A port of an instance, or with CAL_OUTSIDE one of the network's own.
typedef struct cal_end {
  size_t instance, port;
} cal_end;

// An input has at most one. An output may have any number. The writer's type converts to the reader's.
typedef struct cal_connection {
  cal_end from, to;
  size_t buffer_tokens; // The largest that is stated along its path; 0 if none is.
  cal_place place;
} cal_connection;

typedef struct cal_network {
  cal_place place;
  cal_instance *instances;
  size_t instance_count;
  cal_connection *connections;
  size_t connection_count;
  cal_port *ports; // Its own, each with a name, a direction and a type.
  size_t port_count;
} cal_network;

// Flattens the XDF network of `file`, or makes a network of the one actor of a CAL file, whose ports become the
// network's. Null after an error.
cal_network *cal_elaborate(cal_compiler *c, cal_file *file, const cal_argument *arguments, size_t argument_count);

#endif
