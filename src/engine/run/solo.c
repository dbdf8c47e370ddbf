#include "engine/run/solo.h"

#include <math.h>

#define WINDOW_NS 20e6
#define LEAST_BUSY 0.6 // Threads, on average. One alone would be busy all the time.
#define FIRST_BACKOFF_NS 40e6
#define LONGEST_BACKOFF_NS 5e9

void solo_observe(solo *state, double run_ns, double busy_ns) {
  if (solo_wanted(state)) {
    state->left_ns -= run_ns;
    return;
  }
  state->run_ns += run_ns;
  state->busy_ns += busy_ns;
  if (state->run_ns < WINDOW_NS) return;
  bool lost = state->busy_ns < LEAST_BUSY * state->run_ns;
  // One hiccup costs little, and a core that stays taken is soon tried for only a small part of the time.
  state->backoff_ns = lost ? fmin(fmax(4 * state->backoff_ns, FIRST_BACKOFF_NS), LONGEST_BACKOFF_NS) : 0;
  state->left_ns = lost ? fmax(state->backoff_ns, state->run_ns - state->busy_ns) : 0;
  state->run_ns = state->busy_ns = 0;
}
