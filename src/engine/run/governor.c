#include "engine/run/governor.h"

#include "engine/base/sizes.h"

#include <math.h>

#define WINDOW_NS 20e6      // Long enough to include a pre-emption.
#define FIRST_WINDOW_NS 8e6 // A first estimate, which later windows correct.
#define MANY_CALLS 256      // As good as a first window.
#define TOLERANCE_NS 1.5e6  // A size is left once it has lost this much.
#define CREDIT_NS 12e6      // The most that past gains make up for, so a team that wins outlives a hiccup.
#define FIRST_BACKOFF_NS 80e6
#define LONGEST_BACKOFF_NS 5e9
#define LOSS_FACTOR 40 // The wait after a loss, as a multiple of it, which keeps probing under 2.5% of the time.
#define MARGIN 0.96    // More cores must cut the time to this.
#define CLEAR_WIN 0.7  // Fewer cores that cut the time to this need no whole window.
#define CHANGE 2.0     // A cost that moves by this factor, twice in a row, means that the work has changed.
#define BRIEF_NS 2e3   // Less than it takes to call a helper and hear back.
#define BRIEF_SKIPS 31

static size_t larger(const governor *state) {
  size_t size = 1;
  while (size <= state->settled) size *= 2;
  return size_min(size, state->most);
}

static size_t smaller(const governor *state) {
  size_t size = 1;
  while (2 * size < state->settled) size *= 2;
  return size;
}

static void extend(governor_span *span, double time_ns, double firings) {
  *span = (governor_span){span->time_ns + time_ns, span->firings + firings, span->calls + 1};
}

static double cost_of(governor_span span) { return span.time_ns / span.firings; }

void governor_init(governor *state, size_t start, size_t most) {
  start = size_min(start, most);
  *state = (governor){most, start, start, .backoff_ns = FIRST_BACKOFF_NS};
}

void governor_limit(governor *state, size_t most) {
  if (state->size > most || state->settled > most) governor_init(state, most, most);
  state->most = most;
}

void governor_encourage(governor *state) {
  if (state->size != state->settled || state->settled == state->most) return;
  state->wait_ns = 0;
  state->backoff_ns = FIRST_BACKOFF_NS;
  state->upward = true;
}

static void enter(governor *state, size_t size) {
  if (size < state->settled) state->steady_ns = 0;
  state->size = size;
  state->window = state->streak = (governor_span){0};
  state->debt_ns = 0;
  state->surprises = 0;
  state->warm = false;
}

static void probe(governor *state, double call_ns) {
  if (state->settled == 1 || state->settled == state->most) state->upward = state->settled == 1;
  // Every team may lose to one core, and by about as much. Where trying that is cheap, it goes first.
  bool alone = !state->upward && !state->tried_alone && call_ns * (double)state->settled < TOLERANCE_NS;
  state->tried_alone |= alone || state->settled == 1;
  enter(state, state->upward ? larger(state) : alone ? 1 : smaller(state));
}

static void back_off(governor *state, double loss_ns) {
  state->wait_ns = fmax(state->backoff_ns, fmin(LOSS_FACTOR * loss_ns, 2 * LONGEST_BACKOFF_NS));
  state->backoff_ns = fmin(2 * state->backoff_ns, LONGEST_BACKOFF_NS);
  state->retreat_ns = 0;
  state->upward = !state->upward;
  enter(state, state->settled);
}

static void reject(governor *state, double cost) {
  // A short sample may hold a hiccup, and must not make that size look worse than it was.
  bool doubtful = state->window.time_ns < WINDOW_NS && state->below > 0 && state->retreat_ns == 0;
  if (state->size == smaller(state)) state->below = doubtful ? fmin(state->below, cost) : cost;
  back_off(state, state->debt_ns);
}

static void adopt(governor *state, double cost) {
  double call_ns = state->window.time_ns / state->window.calls;
  state->below = state->upward ? state->cost : 0;
  state->cost = state->usual = cost;
  state->settled = state->size;
  state->window = (governor_span){0};
  if (!state->upward) state->debt_ns = 0;
  if (state->retreat_ns == 0) state->wait_ns = state->backoff_ns = FIRST_BACKOFF_NS;
  if (state->settled != (state->upward ? state->most : 1))
    probe(state, call_ns);
  else if (state->retreat_ns > 0)
    back_off(state, state->retreat_ns);
}

static void judge_probe(governor *state, double time_ns, double firings) {
  state->debt_ns = fmax(state->debt_ns + time_ns - state->cost * firings, -CREDIT_NS);
  double cost = cost_of(state->window);
  bool clear = !state->upward && cost < CLEAR_WIN * state->cost &&
               (state->debt_ns < -TOLERANCE_NS || state->window.calls >= MANY_CALLS);
  if (state->window.time_ns < WINDOW_NS && !clear) {
    if (state->debt_ns > TOLERANCE_NS) reject(state, cost);
  } else if (state->upward ? cost < MARGIN * state->cost : MARGIN * cost <= state->cost) {
    adopt(state, cost);
  } else {
    reject(state, cost);
  }
}

// Either the team has begun to lose or the work has grown. A probe of the smaller size tells which.
static bool retreats(governor *state, double time_ns, double firings) {
  if (state->below == 0) return false;
  state->debt_ns = fmax(state->debt_ns + time_ns - state->below * firings, -CREDIT_NS);
  extend(&state->streak, time_ns, firings);
  double cost = cost_of(state->streak);
  if (cost <= state->below) state->streak = (governor_span){0};
  if (state->debt_ns <= TOLERANCE_NS) return false;
  state->cost = cost;
  state->retreat_ns = state->debt_ns;
  state->upward = false;
  enter(state, smaller(state));
  return true;
}

static void notice_change(governor *state) {
  if (state->usual == 0) state->usual = state->cost;
  bool slower = state->cost > CHANGE * state->usual, faster = CHANGE * state->cost < state->usual;
  state->surprises = slower || faster ? state->surprises + 1 : 0;
  if (state->surprises < 2) return;
  state->usual = state->cost;
  state->surprises = 0;
  state->wait_ns = state->below = 0;
  state->backoff_ns = FIRST_BACKOFF_NS;
  state->upward = slower;
  state->tried_alone = slower;
}

static void judge_settled(governor *state, double time_ns, double firings) {
  if (retreats(state, time_ns, firings)) return;
  governor_span window = state->window;
  bool many = window.calls >= MANY_CALLS;
  state->brief = many && state->settled == 1 && window.time_ns < BRIEF_NS * window.calls;
  if (state->cost > 0 ? window.time_ns < WINDOW_NS : window.time_ns < FIRST_WINDOW_NS && !many) return;
  state->cost = cost_of(window);
  state->wait_ns -= window.time_ns;
  state->steady_ns += window.time_ns;
  state->window = (governor_span){0};
  notice_change(state);
  // Half the team may lose a whole call, so long calls must first have run for a while.
  double call_ns = window.time_ns / window.calls;
  bool downward = state->settled == state->most || (state->settled > 1 && !state->upward);
  bool dear = downward && call_ns > TOLERANCE_NS && state->steady_ns < LOSS_FACTOR * call_ns;

  if (state->wait_ns <= 0 && !state->brief && !dear) probe(state, call_ns);
}

static void judge_brief(governor *state, double time_ns) {
  state->surprises = time_ns > CHANGE * BRIEF_NS ? state->surprises + 1 : 0;
  if (state->surprises == 0) state->skips = BRIEF_SKIPS;
  if (state->surprises == 3) governor_init(state, 1, state->most);
}

void governor_observe(governor *state, uint64_t time_ns, size_t firings) {
  if (state->most == 1 || !firings) return;
  if (state->brief) {
    judge_brief(state, (double)time_ns);
    return;
  }
  // The first call at a new size starts threads and moves data between caches, which only a long call absorbs.
  double expected_ns = state->cost > 0 ? state->cost * (double)firings : (double)time_ns;
  bool cold = !state->warm && fmin(expected_ns, (double)time_ns) < FIRST_WINDOW_NS;
  state->warm = true;
  if (cold) return;
  extend(&state->window, (double)time_ns, (double)firings);
  (state->size == state->settled ? judge_settled : judge_probe)(state, (double)time_ns, (double)firings);
}
