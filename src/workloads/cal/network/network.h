// A flat network: specialised actors, and the channels between them.
#ifndef LEVADA_CAL_NETWORK_H
#define LEVADA_CAL_NETWORK_H

#include "workloads/cal/front/front.h"

#include <levada/settings.h>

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

typedef struct cal_request {
  const levada_settings *values; // Its parameters, as text. May be null.
  const char *const *others;     // Keys of `values` that need not be parameters, up to a null. May be null.
  size_t prefix_bytes;           // What the caller will put before each instance's name.
  bool open;                     // Its own ports will be used, so their types matter.
  bool lenient;                  // It is only checked: a parameter may lack a value, and an actor may be native.
  bool placeholders;             // A number that is written "$NAME" is not known yet: it is the default, or else 1.
} cal_request;

// Whether the name ends in ".xdf" or ".cal", in any case.
bool cal_is_network_path(const char *path);
bool cal_is_actor_path(const char *path);

// Flattens the XDF network of `file`, or makes a network of the one actor of a CAL file, whose ports become the
// network's. Null after an error.
cal_network *cal_elaborate(cal_compiler *c, cal_file *file, const cal_request *request);

// Sets the compiler's roots: those that are given, and then those that the place of `file` suggests.
void cal_set_roots(cal_compiler *c, const cal_file *file, const char *const *given, size_t given_count);

#endif
