// The end of a job whose actors make files or the like.
#ifndef LEVADA_RUN_COMMIT_H
#define LEVADA_RUN_COMMIT_H

#include "engine/run/runtime.h"

// A worker's sweep while the job commits. It flushes its own actors, and then lends its core until all have.
turn commit_turn(worker *self);

#endif
