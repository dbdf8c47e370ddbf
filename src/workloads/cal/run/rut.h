// Finds an actor that fires for ever to no effect, as one does whose last action leaves its own guard true. Such an
// actor is as good as starved, and must not keep the network from ending.
#ifndef LEVADA_CAL_RUT_H
#define LEVADA_CAL_RUT_H

#include <levada/actor.h>

// Starts as `{0}`.
typedef struct cal_rut {
  void *state;    // As it was some calls ago.
  uint64_t calls; // In a row, that had no effect and were offered the same.
  size_t offered;
  bool stuck;
} cal_rut;

// Whether a call would do nothing.
bool cal_rut_holds(const cal_rut *self, const levada_span *ports, size_t port_count);

// After each call. `quiet` says that it was cut short while firing, and called no native and printed nothing.
void cal_rut_note(cal_rut *self, const levada_span *ports, size_t port_count, bool quiet, const void *state,
                  size_t state_bytes);

void cal_rut_deinit(cal_rut *self);

#endif
