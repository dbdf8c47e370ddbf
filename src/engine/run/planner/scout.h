// Finding the accelerator for roaming actors, and making their states on it.
#ifndef LEVADA_RUN_PLANNER_SCOUT_H
#define LEVADA_RUN_PLANNER_SCOUT_H

#include "engine/plan/platform.h"
#include "engine/run/runtime.h"

// Offers `attempt` the accelerators that `auto` may choose, in turn, until one works. Each that fails adds a line to
// `warnings`. This may load drivers. False if none worked.
typedef levada_status scout_attempt(void *context, const platform_device *device, levada_error *error);
bool scout_devices(scout_attempt *attempt, void *context, json_t *warnings, platform_device *out_device);

// An actor's state on an accelerator, with a queue of its own. Its `create` is given a double of the actor, so the
// actor itself may go on firing on the CPU meanwhile.
typedef struct outrider {
  instance instance;
  levada_actor actor;
} outrider;

// `self` starts as zeros and must not move. Call outrider_deinit also after a failure; it leaves zeros.
levada_status outrider_init(outrider *self, levada_job *job, size_t actor, device_address address, levada_error *error);
void outrider_deinit(outrider *self);

#endif
