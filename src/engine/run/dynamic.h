// Running an actor whose rates depend on its data. All its channels are rings.
#ifndef LEVADA_RUN_DYNAMIC_H
#define LEVADA_RUN_DYNAMIC_H

#include "engine/base/text.h"
#include "engine/run/runtime.h"

// Calls the actor for as long as it fires, within reason.
turn dynamic_turn(instance *self);

// Says what the actor waits for.
void dynamic_explain(const instance *self, text *out);

#endif
