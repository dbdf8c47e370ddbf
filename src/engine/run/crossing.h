// An accelerator's end of a ring, which is in host memory. Under `copy` the worker copies between the ring and a window
// on the device, and waits. Under `pinned` those copies are queued, and under `shared` kernels use the ring itself;
// either way the tokens are then in flight (flight.h). Failures in a run go to the error of the actor's worker.
#ifndef LEVADA_RUN_CROSSING_H
#define LEVADA_RUN_CROSSING_H

#include "engine/run/runtime.h"

enum { CROSSING_FLIGHTS = 8 };

// Tokens that move in the ring once `lane` has passed `mark`, which may be yet to be made.
typedef struct flight {
  queue *lane;
  uint64_t mark;
  size_t count;
} flight;

struct crossing {
  endpoint *point;
  instance *owner;
  transfer scheme;       // Never TRANSFER_AUTO.
  levada_buffer *pages;  // The ring's memory, adopted. The ends on one device share it.
  levada_buffer *window; // What kernels are given, unless that is the ring or a view. Its address can be recorded.
  levada_buffer *dock;   // The ring's twin on the device. Large copies pass through it, so that the window stays free.
  levada_program *program;
  levada_kernel *lander; // Copies what chunks hold beyond `likely_bytes` to the ring. Null where it cannot.
  size_t likely_bytes;
  bool owns_pages;
  bool awaited; // Its own stage reads the ring, and counts on the tokens at once.
  bool closing;
  uint64_t shown_position, docked_position; // An input's window starts at the first, and its dock ends at the second.
  size_t shown_count;
  flight flights[CROSSING_FLIGHTS]; // A circular queue.
  size_t first_flight, flight_count;
  crossing *next, *next_in_flight; // In its channel's list, and in its worker's.
};

// Adds one to the port's channel, which has its ring. Call crossings_destroy on the channel's also after a failure.
levada_status crossing_create(endpoint *point, levada_error *error);
void crossings_destroy(crossing *first);

// The ring's content has changed between runs.
void crossings_forget(crossing *first);

// As endpoint_show and endpoint_move.
levada_status crossing_show(crossing *self, size_t count, levada_memory *out_memory);
levada_status crossing_move(crossing *self, size_t count);

// The next `count` tokens have crossed, and are about to move in the ring.
void crossing_landed(crossing *self, size_t count);

// Whether the port's span is at another address in every call, so that no call can be recorded.
static inline bool crossing_in_place(const crossing *self) {
  return self && self->scheme == TRANSFER_SHARED && self->point->port->kind != LEVADA_VIEW;
}

#endif
