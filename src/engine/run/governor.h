// Chooses how many cores an actor's firings use, from how long they take. More cores can lose to fewer: on a busy
// machine, or where a round trip between cores is slow. It reads no clock, and its time is the sum of the calls.
#ifndef LEVADA_RUN_GOVERNOR_H
#define LEVADA_RUN_GOVERNOR_H

#include <levada/status.h>

#define GOVERNOR_LEVELS 10

// Level n is a team of 2^n, or of `most` at the top.
typedef struct governor {
  size_t most, top;
  size_t settled, level;         // They differ during a probe.
  double costs[GOVERNOR_LEVELS]; // Nanoseconds a firing, as last measured; 0 before that.
  double window_ns, window_firings;
  double debt_ns; // Time lost against the level that this one must beat. Below 0 it is time gained.
  double wait_ns, backoff_ns;
  bool warm, upward;
} governor;

void governor_init(governor *state, size_t most);

// Keeps the size at `most`.
void governor_fix(governor *state);

// The team size for the next call.
size_t governor_size(const governor *state);

// Reports a call of `firings` firings that ran at governor_size.
void governor_observe(governor *state, uint64_t time_ns, size_t firings);

#endif
