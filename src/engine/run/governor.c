#include "engine/run/governor.h"

#include "engine/base/sizes.h"

#include <math.h>

#define WINDOW_NS 20e6      // Long enough to include a pre-emption.
#define FIRST_WINDOW_NS 8e6 // One core has no partner to lose.
#define TOLERANCE_NS 1.5e6  // A level is left once it has lost this much.
#define CREDIT_NS 12e6      // The most that past gains make up for, so a team that wins outlives a hiccup.
#define FIRST_BACKOFF_NS 80e6
#define LONGEST_BACKOFF_NS 5e9
#define LOSS_FACTOR 40 // The wait after a loss, as a multiple of it, which keeps probing under 2.5% of the time.
#define MARGIN 0.96    // More cores must cut the time to this.

void governor_init(governor *state, size_t most) {
  *state = (governor){.most = most, .backoff_ns = FIRST_BACKOFF_NS, .upward = true};
  while (state->top + 1 < GOVERNOR_LEVELS && (size_t)1 << state->top < most) state->top++;
}

void governor_fix(governor *state) {
  state->level = state->settled = state->top;
  state->top = 0;
}

size_t governor_size(const governor *state) { return size_min((size_t)1 << state->level, state->most); }

static void enter(governor *state, size_t level) {
  state->level = level;
  state->window_ns = state->window_firings = state->debt_ns = 0;
  state->warm = false;
}

static void probe(governor *state) {
  if (state->settled == 0 || state->settled == state->top) state->upward = state->settled == 0;
  enter(state, state->upward ? state->settled + 1 : state->settled - 1);
}

static void back_off(governor *state, size_t level, double loss_ns) {
  state->wait_ns = fmax(state->backoff_ns, fmin(LOSS_FACTOR * loss_ns, 2 * LONGEST_BACKOFF_NS));
  state->backoff_ns = fmin(2 * state->backoff_ns, LONGEST_BACKOFF_NS);
  state->upward = !state->upward;
  state->settled = level;
  enter(state, level);
}

static void judge_probe(governor *state, double cost) {
  double rival = state->costs[state->settled], *known = &state->costs[state->level];
  if (state->window_ns < WINDOW_NS) {
    if (state->debt_ns <= TOLERANCE_NS) return;
    // So short a sample may hold a hiccup, and must not make this level look worse than it was.
    *known = *known > 0 ? fmin(*known, cost) : cost;
    back_off(state, state->settled, state->debt_ns);
    return;
  }
  *known = cost;
  if (state->upward ? cost >= MARGIN * rival : MARGIN * cost > rival) {
    back_off(state, state->settled, state->debt_ns);
    return;
  }
  state->settled = state->level;
  state->wait_ns = state->backoff_ns = FIRST_BACKOFF_NS;
  state->window_ns = state->window_firings = 0;
  state->debt_ns = state->upward ? state->debt_ns : 0;
  if (state->settled != (state->upward ? state->top : 0)) probe(state);
}

static void judge_settled(governor *state, double cost) {
  if (state->debt_ns > TOLERANCE_NS) {
    back_off(state, state->settled - 1, state->debt_ns);
    return;
  }
  if (state->window_ns < (state->costs[state->level] > 0 ? WINDOW_NS : FIRST_WINDOW_NS)) return;
  state->costs[state->level] = cost;
  state->wait_ns -= state->window_ns;
  state->window_ns = state->window_firings = 0;
  if (state->wait_ns <= 0) probe(state);
}

void governor_observe(governor *state, uint64_t time_ns, size_t firings) {
  if (!state->top || !firings) return;
  // The first call at a new size starts threads and moves data between caches, which only a long call absorbs.
  bool cold = !state->warm && (double)time_ns < FIRST_WINDOW_NS;
  state->warm = true;
  if (cold) return;
  state->window_ns += (double)time_ns;
  state->window_firings += (double)firings;
  bool probing = state->level != state->settled;
  if (probing || state->level) {
    double rival = state->costs[probing ? state->settled : state->level - 1];
    state->debt_ns = fmax(state->debt_ns + (double)time_ns - rival * (double)firings, -CREDIT_NS);
  }
  if (probing)
    judge_probe(state, state->window_ns / state->window_firings);
  else
    judge_settled(state, state->window_ns / state->window_firings);
}
