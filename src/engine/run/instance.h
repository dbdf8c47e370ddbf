// Calling an actor. Failures go to the error of the actor's worker.
#ifndef LEVADA_RUN_INSTANCE_H
#define LEVADA_RUN_INSTANCE_H

#include "engine/run/endpoint.h"

// Calls its variant's `create`. A failure goes to `error`, under the actor's name.
levada_status instance_create_state(instance *self, levada_error *error);

// Fires, with the team, floating-point mode and tracing that the actor needs.
levada_outcome instance_fire(instance *self, levada_firing *firing);

// Passes on the message that the actor left, under the label of its copy if the job joined several.
levada_status instance_blame(const instance *self, levada_status status, levada_error *error);

// The failure that an unexpected outcome stands for.
levada_status instance_refuse(const instance *self, levada_outcome outcome);

// Tells its neighbours that it has moved tokens at `ports`, a mask.
void instance_announce(const instance *self, uint64_t ports);

// Ends its outputs and lets go of its inputs.
void instance_finish(instance *self);

// Whether other actors read from it, and all of them have finished.
bool instance_unwanted(const instance *self);

#endif
