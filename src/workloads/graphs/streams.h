// What is known of the bytes at a port, beyond its shape.
#ifndef LEVADA_GRAPHS_STREAMS_H
#define LEVADA_GRAPHS_STREAMS_H

#include "engine/graph/graph.h"

typedef struct stream_facts {
  levada_dtype dtype; // LEVADA_U8 is plain bytes, which may stand for anything.
  size_t grain_bytes; // The size of every chunk is a multiple of this.
  bool full;          // The chunks fill their room, until the file that they come from ends.
  const char *origin; // For messages: that file, or else a port. It lasts as long as the graph.
} stream_facts;

// For an actor that does not work by items. `given` is for its first input, and may be null.
stream_facts stream_facts_of(const graph_port *port, const stream_facts *given);

// Refuses a channel whose ends mean different things by their bytes. `to` is joined, perhaps through an adapter.
levada_status stream_check(const graph_port *from, const stream_facts *gives, const graph_port *to,
                           const stream_facts *takes, levada_error *error);

#endif
