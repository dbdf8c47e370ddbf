// Calling an actor, and moving tokens through its ring ports. Failures go to the error of the actor's worker.
#ifndef LEVADA_RUN_INSTANCE_H
#define LEVADA_RUN_INSTANCE_H

#include "engine/run/runtime.h"

// Fires, with the team, floating-point mode and tracing that the actor needs.
levada_outcome instance_fire(instance *self, levada_firing *firing);

// The failure that an unexpected outcome stands for.
levada_status instance_refuse(const instance *self, levada_outcome outcome);

// Ends its outputs and lets go of its inputs.
void instance_finish(instance *self);

// Whether other actors read from it, and all of them have finished.
bool instance_unwanted(const instance *self);

// The tokens that wait at a ring input, or the room at a ring output.
static inline size_t endpoint_available(const endpoint *point, bool *out_ended) {
  *out_ended = false;
  return point->port->input ? ring_waiting(point->ring, point->end, out_ended) : ring_room(point->ring);
}

// Points `span` at the next `count` tokens of a ring port, which are available. An accelerator gets a copy of them.
levada_status endpoint_show(const instance *self, endpoint *point, size_t count, levada_span *span);

// Moves `count` tokens through a ring port, first fetching them from the view or the accelerator.
levada_status endpoint_move(const instance *self, endpoint *point, size_t count);

#endif
