// Tokens in flight: an actor on an accelerator has moved them, and their ring moves once the device is done with them.
// A worker that has some never sleeps until woken, since only it can see them land. Failures go to its error.
#ifndef LEVADA_RUN_FLIGHT_H
#define LEVADA_RUN_FLIGHT_H

#include "engine/run/crossing.h"

// Waits if the port then has as many flights as it can hold.
levada_status flight_begin(crossing *port, flight added);

// Moves the rings for the flights that have ended, and wakes the workers at their other ends.
levada_status flights_land(worker *self);

// Ends a sweep of a worker that has tokens in flight: TURN_MOVED, or TURN_HALT for a failure.
turn flights_turn(worker *self, bool moved);

// As queue_await, but tokens land meanwhile.
levada_status flights_await(worker *self, queue *lane, uint64_t mark);

// Waits until the actor has no token in flight, so that another worker may call it next.
levada_status flights_settle(instance *self);

// After a run, once the worker's queues have finished.
void flights_finish(worker *self);

#endif
