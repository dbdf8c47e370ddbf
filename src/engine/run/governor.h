// Chooses how many cores an actor's firings use, from how long they take. More cores can lose to fewer: on a busy
// machine, or where a round trip between cores is slow. It reads no clock, and its time is the sum of the calls.
#ifndef LEVADA_RUN_GOVERNOR_H
#define LEVADA_RUN_GOVERNOR_H

#include <levada/status.h>

typedef struct governor_span {
  double time_ns, firings, calls;
} governor_span;

// From its first size it moves along the powers of two and `most`. Costs are nanoseconds a firing, and 0 if unknown.
typedef struct governor {
  size_t most;
  size_t settled, size;         // They differ during a probe.
  double cost, below;           // At the settled size, and at the next smaller one.
  double usual;                 // The cost that the latest decision rests on.
  governor_span window, streak; // The streak is the latest calls that together lost against `below`.
  double debt_ns;               // Time lost against the size that this one must beat. Below 0 it is time gained.
  double retreat_ns;            // The debt that forced the probe in progress, or 0.
  double wait_ns, backoff_ns;
  unsigned surprises; // Measurements in a row that were far from the usual.
  unsigned skips;     // Calls to come that need no timing.
  bool warm, upward;
  bool tried_alone;
  bool brief;       // Calls are too short to share, so only a few are timed.
  double steady_ns; // At the settled size, since a smaller one was tried.
} governor;

void governor_init(governor *state, size_t start, size_t most);

// Changes the largest size.
void governor_limit(governor *state, size_t most);

// The team size for the next call.
static inline size_t governor_size(const governor *state) { return state->size; }

// Whether the next call is to be reported. Ask once for each call.
static inline bool governor_watches(governor *state) {
  if (!state->skips) return true;
  state->skips--;
  return false;
}

// Reports a call of `firings` firings that ran at governor_size.
void governor_observe(governor *state, uint64_t time_ns, size_t firings);

// Has it try a larger team soon, whatever that lost before.
void governor_encourage(governor *state);

#endif
