// Finding the placements that end a job soonest, start-up included.
#ifndef LEVADA_PLAN_SEARCH_H
#define LEVADA_PLAN_SEARCH_H

#include "engine/plan/estimate.h"

#define SEARCH_BEST 5

typedef struct candidate {
  placement placement;
  estimate estimate;
  double measured_seconds; // As `estimate.seconds`, once it was run; 0 before.
} candidate;

// Best first: SEARCH_BEST candidates, and then the best that uses no accelerator if that is not among them. So that
// they differ, a third with the same devices is listed only where there are too few others.
typedef struct shortlist {
  candidate candidates[SEARCH_BEST + 1];
  size_t count; // 0 when nothing can run.
} shortlist;

// A small problem is searched in full, and a large one by moving one actor at a time while that helps.
void search_placements(const problem *given, shortlist *out_list);

// Call plan_deinit also after a failure.
levada_status search_make_plan(const problem *given, const placement *choice, plan *out_plan, levada_error *error);

#endif
