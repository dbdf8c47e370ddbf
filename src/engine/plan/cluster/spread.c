#include "engine/plan/cluster/spread.h"

#include <string.h>

const char *spread_schedule_name(spread_schedule kind) {
  static const char *const names[SPREAD_SCHEDULES] = {"auto", "scatter-gather", "pipeline", "core-assignment", "fused"};
  return names[kind];
}

levada_status spread_schedule_parse(const char *name, spread_schedule *out_kind, levada_error *error) {
  for (spread_schedule kind = SPREAD_AUTO; kind < SPREAD_SCHEDULES; kind++) {
    if (strcmp(name, spread_schedule_name(kind)) != 0) continue;
    *out_kind = kind;
    return LEVADA_OK;
  }
  return levada_fail(error, LEVADA_INVALID,
                     "the schedule is '%.80s': expected auto, scatter-gather, pipeline, core-assignment or fused",
                     name);
}
