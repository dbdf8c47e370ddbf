#ifndef LEVADA_RUN_PLANNER_VERIFY_H
#define LEVADA_RUN_PLANNER_VERIFY_H

#include "engine/run/planner/decision.h"

// Runs the candidates briefly and in turns, side effects included, and gives each its median `measured_seconds`. One
// that needs a device or cores that this machine lacks is left as it is.
levada_status verify_candidates(decision *decided, const job_brief *brief, levada_error *error);

#endif
