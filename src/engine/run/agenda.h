// Dynamic actors that float between the workers. One is called only after a neighbour has moved tokens, which puts it
// on the desk of that neighbour's worker. So an idle actor costs nothing, and a tight loop stays on one core. A worker
// with an empty desk takes from one whose owner has fallen behind. Only its owner adds to a desk, and never sleeps
// while it holds an actor, so a missed wake-up can cost time but cannot look like a stall.
#ifndef LEVADA_RUN_AGENDA_H
#define LEVADA_RUN_AGENDA_H

#include "engine/run/runtime.h"

// Sets `floats` in every instance, before the channels are made. `job->agenda` stays null when none does.
levada_status agenda_create(levada_job *job, levada_error *error);
void agenda_destroy(agenda *shared);

// Before a run: puts each actor on the desk of the worker that had it last.
void agenda_prepare(levada_job *job);

// The floating actors' part of a sweep. `busy` says that the worker's own units moved. TURN_DONE once all have
// finished.
turn agenda_turn(worker *self, bool busy);

// Has the floating actors at the other ends of `ports`, a mask, called again. Call it after changing their rings.
void agenda_poke(const instance *self, uint64_t ports);

// A cheaper agenda_poke that may miss an actor whose turn is just beginning.
void agenda_nudge(const instance *self, uint64_t ports);

// For an actor that would rather wait for more tokens, during its turn. True if it may: it is then called again once
// all the workers are idle, or after a tenth of a second, and that time gets false.
bool agenda_defer(const instance *self);

#endif
