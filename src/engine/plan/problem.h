// All that the planner decides from. It is plain data, so a plan needs no hardware.
#ifndef LEVADA_PLAN_PROBLEM_H
#define LEVADA_PLAN_PROBLEM_H

#include "engine/plan/platform.h"
#include "engine/plan/traffic.h"

#include <math.h>

#define PROBLEM_MAX_ACTORS 64
#define PROBLEM_MAX_PORTS 512
#define PROBLEM_MAX_TEAMS 10 // Powers of two up to PLAN_MAX_TEAM, and one more.

// How a job will be run.
typedef struct outlook {
  double iterations[LEVADA_MAX_MODES];     // In all.
  double run_iterations[LEVADA_MAX_MODES]; // In one levada_job_run, which starts and ends with nothing in flight.
  double units;                            // The work that rates count, such as updates.
} outlook;

// What a firing of each actor takes on one device, with a team of one size.
typedef struct cost_row {
  size_t team;                                            // 0 while the row is empty.
  double firing_ns[LEVADA_MAX_MODES][PROBLEM_MAX_ACTORS]; // 0 in a mode where it rests.
  uint64_t actors;                                        // The set that can run so.
  uint64_t modelled;                                      // Those whose cost was not measured as it is.
  double startup_ns;                                      // To create them, with their kernels compiled before.
} cost_row;

typedef struct problem {
  const levada_graph *graph;
  traffic traffic;
  outlook outlook;
  platform platform;
  cost_row teams[PROBLEM_MAX_TEAMS];           // On the host, in rising order from a team of 1.
  cost_row accelerators[PLATFORM_MAX_DEVICES]; // As the platform's devices.
  size_t pinned[PROBLEM_MAX_ACTORS];           // The one device that an actor may use, or GRAPH_NONE.
  transfer transfer;                           // The one scheme that channels may use, or TRANSFER_AUTO.
  size_t cores, most_workers;
  double unused[PROBLEM_MAX_ACTORS]; // The share of the room in its output chunks that an actor leaves empty.
  // When several copies of the graph run as one job: how many, and how many at once. `cores` is then one copy's share.
  size_t copies, lanes;
  feature_set flipped; // As a plan's.
} problem;

static inline uint64_t actor_bit(size_t actor) { return (uint64_t)1 << actor; }

// Null when the actor cannot run so.
static inline const cost_row *problem_costs(const problem *given, size_t actor, size_t device, size_t team) {
  const cost_row *row = &given->accelerators[device];
  if (device == PLATFORM_HOST)
    for (row = given->teams; row->team != team && row + 1 < given->teams + PROBLEM_MAX_TEAMS;) row++;
  return row->team == team && (row->actors & actor_bit(actor)) ? row : NULL;
}

#endif
