// Moving tokens through an actor's ring ports. Failures go to the error of the actor's worker.
#ifndef LEVADA_RUN_ENDPOINT_H
#define LEVADA_RUN_ENDPOINT_H

#include "engine/run/runtime.h"

// The tokens that wait at a ring input, or the room at a ring output.
static inline size_t endpoint_available(const endpoint *point, bool *out_ended) {
  *out_ended = false;
  size_t count = point->port->input ? ring_waiting(point->ring, point->end, out_ended) : ring_room(point->ring);
  return count - point->in_flight;
}

// The tokens that the actor has moved so far.
static inline uint64_t endpoint_position(const endpoint *point) {
  return atomic_load_explicit(&point->end->position, memory_order_relaxed) + point->in_flight;
}

// Points `span` at the next `count` tokens of a ring port, which are available, or at an accelerator's copy of them.
levada_status endpoint_show(endpoint *point, size_t count, levada_span *span);

// Moves `count` tokens through a ring port. An accelerator's may stay in flight for a while.
levada_status endpoint_move(endpoint *point, size_t count);

// Closes the port's end of the ring, once no token is in flight.
void endpoint_close(endpoint *point);

#endif
