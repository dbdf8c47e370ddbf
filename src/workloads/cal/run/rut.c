#include "workloads/cal/run/rut.h"

#include <stdlib.h>
#include <string.h>

// An actor that computes for long between its tokens must not be slowed by the comparing.
enum { FIRST_LOOK = 16, MOST_STATE_BYTES = 256 << 10 };

// While an actor moves nothing its spans can only grow, so their sum tells whether any has.
static size_t offered_by(const levada_span *ports, size_t port_count) {
  size_t sum = 0;
  for (size_t p = 0; p < port_count; p++) sum += ports[p].count;
  return sum;
}

bool cal_rut_holds(const cal_rut *self, const levada_span *ports, size_t port_count) {
  return self->stuck && offered_by(ports, port_count) == self->offered;
}

// Brent's way to find a cycle of any length: the state is kept at each power of two, and compared until the next.
void cal_rut_note(cal_rut *self, const levada_span *ports, size_t port_count, bool quiet, const void *state,
                  size_t state_bytes) {
  for (size_t p = 0; quiet && p < port_count; p++) quiet = !ports[p].moved;
  size_t offered = quiet ? offered_by(ports, port_count) : 0;
  self->calls = quiet && offered == self->offered ? self->calls + 1 : 0;
  self->offered = offered;
  self->stuck = self->calls > FIRST_LOOK && self->state && memcmp(self->state, state, state_bytes) == 0;
  if (self->calls < FIRST_LOOK || (self->calls & (self->calls - 1)) || state_bytes > MOST_STATE_BYTES) return;
  if (!self->state) self->state = malloc(state_bytes);
  if (self->state) memcpy(self->state, state, state_bytes);
}

void cal_rut_deinit(cal_rut *self) { free(self->state); }
