// What a dynamic actor's calls have cost. Whoever has the actor's turn adds to it, and any thread may read it.
#ifndef LEVADA_RUN_METER_H
#define LEVADA_RUN_METER_H

#include "engine/plan/roaming.h"

#include <stdatomic.h>

// Starts as zeros.
typedef struct meter {
  _Atomic uint64_t time_ns, calls, tokens, bytes;
  usage cold; // Up to the first call that moved tokens. Only for the thread that has the turn, or between runs.
} meter;

static inline usage meter_read(const meter *self) {
  return (usage){(double)self->time_ns, (double)self->calls, (double)self->tokens, (double)self->bytes};
}

// Without the call that warmed the device up.
static inline usage meter_read_warm(const meter *self) {
  usage all = meter_read(self), cold = self->cold;
  return (usage){all.time_ns - cold.time_ns, all.calls - cold.calls, all.tokens - cold.tokens, all.bytes - cold.bytes};
}

static inline void meter_count(_Atomic uint64_t *total, uint64_t more) {
  atomic_store_explicit(total, atomic_load_explicit(total, memory_order_relaxed) + more, memory_order_relaxed);
}

static inline void meter_add(meter *self, uint64_t time_ns, uint64_t tokens, uint64_t bytes) {
  bool cold = !self->calls;
  meter_count(&self->time_ns, time_ns);
  meter_count(&self->calls, bytes > 0);
  meter_count(&self->tokens, tokens);
  meter_count(&self->bytes, bytes);
  if (cold) self->cold = meter_read(self);
}

#endif
