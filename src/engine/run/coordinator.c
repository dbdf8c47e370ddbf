#include "engine/run/coordinator.h"

#include <string.h>

#define MARGIN 0.95 // A donor must stay this far below the receiver.
#define LEAD 1.2    // How much busier than the bottleneck a worker must be to take its title.

enum { FIRST_HOLD = 8, LONGEST_HOLD = 256 };

static bool lacks(const coordinator *state, size_t worker) { return state->owned[worker] < state->wanted[worker]; }

// The bottleneck if it lacks helpers, or else the worker with the smallest share of what it wants.
static size_t neediest(const coordinator *state) {
  if (state->bottleneck != COORDINATOR_NOBODY && lacks(state, state->bottleneck)) return state->bottleneck;
  size_t found = COORDINATOR_NOBODY;
  for (size_t w = 0; w < state->workers; w++)
    if (lacks(state, w) && (found == COORDINATOR_NOBODY || (state->owned[w] + 1) * (state->wanted[found] + 1) <
                                                               (state->owned[found] + 1) * (state->wanted[w] + 1)))
      found = w;
  return found;
}

static void deal_spare(coordinator *state) {
  for (; state->spare; state->spare--) {
    size_t worker = neediest(state);
    if (worker == COORDINATOR_NOBODY) return;
    state->owned[worker]++;
  }
}

void coordinator_init(coordinator *state, size_t workers, size_t helpers, const size_t *wanted) {
  *state = (coordinator){workers, helpers, .next_hold = FIRST_HOLD};
  state->bottleneck = state->donor = state->receiver = state->spared = COORDINATOR_NOBODY;
  memcpy(state->wanted, wanted, workers * sizeof *wanted);
  deal_spare(state);
}

void coordinator_request(coordinator *state, size_t worker, size_t helpers) {
  state->wanted[worker] = helpers;
  if (state->owned[worker] > helpers) {
    state->spare += state->owned[worker] - helpers;
    state->owned[worker] = helpers;
  }
  deal_spare(state);
}

// The worker that would be least busy with one helper fewer, if work divides evenly; `*out_busy` is how busy.
static size_t find_donor(const coordinator *state, const double *busy, size_t receiver, double *out_busy) {
  size_t found = COORDINATOR_NOBODY;
  for (size_t w = 0; w < state->workers; w++) {
    if (w == receiver || !state->owned[w] || (state->hold && w == state->spared)) continue;
    double after = busy[w] * (double)(state->owned[w] + 1) / (double)state->owned[w];
    if (found != COORDINATOR_NOBODY && after >= *out_busy) continue;
    found = w;
    *out_busy = after;
  }
  return found;
}

// Tiles are whole, so a donor may slow down by more than was foreseen, and the move is then undone.
static void note_move(coordinator *state, size_t donor, size_t receiver) {
  if (donor == state->receiver && receiver == state->donor) {
    if (state->spared != receiver) state->next_hold = FIRST_HOLD;
    state->spared = receiver;
    state->hold = state->next_hold;
    if (state->next_hold < LONGEST_HOLD) state->next_hold *= 2;
    donor = receiver = COORDINATOR_NOBODY;
  }
  state->donor = donor;
  state->receiver = receiver;
}

void coordinator_review(coordinator *state, const double *busy) {
  size_t busiest = 0;
  for (size_t w = 1; w < state->workers; w++)
    if (busy[w] > busy[busiest]) busiest = w;
  if (state->bottleneck == COORDINATOR_NOBODY || busy[busiest] > LEAD * busy[state->bottleneck])
    state->bottleneck = busiest;
  // A worker that has become far less busy is doing other work than when it was spared.
  if (state->hold) state->hold = 3 * busy[state->spared] < busy[busiest] ? 0 : state->hold - 1;

  double expected[PLAN_MAX_WORKERS];
  memcpy(expected, busy, state->workers * sizeof *busy);
  size_t last_donor = COORDINATOR_NOBODY;
  while (lacks(state, busiest)) {
    double after = 0;
    size_t donor = find_donor(state, expected, busiest, &after);
    if (donor == COORDINATOR_NOBODY || after >= MARGIN * expected[busiest]) break;
    expected[donor] = after;
    state->owned[donor]--;
    state->owned[busiest]++;
    expected[busiest] *= (double)state->owned[busiest] / (double)(state->owned[busiest] + 1);
    last_donor = donor;
  }
  if (last_donor != COORDINATOR_NOBODY) note_move(state, last_donor, busiest);
}
