// For the variants of actors.h: the chunks at their ports.
#ifndef LEVADA_FLOW_PORTS_H
#define LEVADA_FLOW_PORTS_H

#include "engine/base/sizes.h"
#include "engine/device/cpu/cpu.h"
#include "engine/graph/graph.h"

static inline size_t port_room(const graph_port *port) { return port->shape.sizes[0]; }

static inline levada_chunk *port_chunk(const levada_firing *firing, size_t port, size_t index) {
  return (levada_chunk *)((char *)firing->ports[port].data + index * firing->actor->ports[port].token_bytes);
}

void port_set_room(levada_actor *actor, size_t port, size_t room);

// Reads the setting `room`.
levada_status port_take_room(levada_actor *actor, size_t *out_room, levada_error *error);

// Refuses a chunk at port 0 that claims more than its room, as a user's actor may.
levada_status port_check_chunks(const levada_firing *firing);

// With the promises of actors.h.
levada_status flow_isa(cpu_isa *out_isa, levada_error *error);

#endif
