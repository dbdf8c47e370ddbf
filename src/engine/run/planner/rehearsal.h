// Fills a problem's costs from short runs of the graph on scratch state, which are cached.
#ifndef LEVADA_RUN_PLANNER_REHEARSAL_H
#define LEVADA_RUN_PLANNER_REHEARSAL_H

#include "engine/run/planner/brief.h"

// One such run, as it is cached.
typedef struct take {
  cost_row costs;
  double token_bytes[PROBLEM_MAX_ACTORS]; // Summed over the actor's ports.
  double unused[PROBLEM_MAX_ACTORS];      // As a problem's.
  double run_ns;
  uint64_t divisible; // The actors that had work for several cores.
  char refusal[256];  // Why the first actor that did not fit its accelerator was left out.
} take;

typedef struct rehearsal {
  const job_brief *brief; // Only while costs are measured.
  problem *problem;
  char signature[40]; // Of all that the costs depend on, but for the device and the team.
  uint64_t absent;    // The actors that must not fire speculatively, and have stand-ins.
  uint64_t unknown;   // Those of them that no earlier job has timed.
  bool declared;      // The actors declare their work, from which all costs are modelled. Nothing is run.

  take pilot, alone; // With the smallest tokens, and with a team of 1.
} rehearsal;

// Gives the first row of costs roughly, within milliseconds. With `acts`, side effects are allowed.
levada_status rehearsal_begin(rehearsal *self, const job_brief *brief, problem *given, bool acts, levada_error *error);

// Fills the host's rows, up to a team of `cores`. With `cached_only`, it runs nothing and fills what it can.
levada_status rehearsal_time_host(rehearsal *self, size_t cores, bool cached_only, levada_error *error);

// Fills the rows of teams from the pilot alone, as modelled, unless they were measured.
void rehearsal_guess_teams(rehearsal *self, size_t cores);

// Fills an accelerator's row, or with `cached_only` may leave it empty. An actor that does not fit is left out, and
// `out_refusal` says so; otherwise its status is LEVADA_OK.
levada_status rehearsal_time_accelerator(rehearsal *self, size_t device, bool cached_only, levada_error *out_refusal,
                                         levada_error *error);

// Sets the cost of an actor that has a stand-in.
void rehearsal_assume(rehearsal *self, size_t actor, double firing_ns);

// Sets and caches what a firing of such an actor took in a real run.
void rehearsal_observe(rehearsal *self, size_t actor, double firing_ns);

#endif
