// Moving one actor to an accelerator and back, while its job is paused. Its state on the CPU stays the real one: every
// call on the device ends by bringing that up to date. So the way back needs nothing of a device that has failed.
#ifndef LEVADA_RUN_ROAMER_H
#define LEVADA_RUN_ROAMER_H

#include "engine/run/planner/scout.h"

struct roamer {
  outrider outrider;
  instance *instance;
  queue *home;             // Null unless it is away.
  levada_variant stand_in; // Its variant while it is away.
  meter at_home, abroad;
  levada_error failure; // Of a call on the device, which then moved nothing. Its status is LEVADA_OK until then.
};

// Whether the actor has all that it takes, and its channels have no end on an accelerator under the plan.
bool roamer_fits(const levada_actor *actor, const plan *placed);

// Takes it to the device of its outrider. Once all have left that are to, roamer_connect gives each its channels.
void roamer_leave(roamer *self);
levada_status roamer_connect(roamer *self, levada_error *error);

// Gives the device the actor's state as it now stands.
levada_status roamer_brief(roamer *self, levada_error *error);

// Does nothing if it is not away. Its rings stay as large as they are.
void roamer_return(roamer *self);

#endif
