// The threads that share the tiles of a phase with the worker that leads it. A job has one pool of helpers, and each
// worker's team has some of them. Seats that its own helpers cannot fill are open to guests: workers that have nothing
// to do, and their helpers. Threads are numbered with the workers first.
#ifndef LEVADA_RUN_TEAM_H
#define LEVADA_RUN_TEAM_H

#include <levada/actor.h>

typedef struct team_pool team_pool;

// Both functions may be null.
typedef struct team_hooks {
  // Called by a thread after its part of another's phase, and before that phase ends.
  void (*observe)(void *context, size_t thread, size_t leader, uint64_t begin_ns, uint64_t end_ns);
  // Asks a resting worker, which may be asleep, to call team_lend.
  void (*rouse)(void *context, size_t worker);
  void *context;
} team_hooks;

// No helper has a team yet, and none starts until a phase needs it.
levada_status team_pool_create(size_t workers, size_t helpers, team_hooks hooks, team_pool **out_pool,
                               levada_error *error);
void team_pool_destroy(team_pool *pool);

// Gives each worker's team `owned[worker]` helpers, moving as few as it can. Phases may be running, but no other call
// of this.
void team_allot(team_pool *pool, const size_t *owned);

// Runs each tile once, on at most `size` threads, all in the caller's floating-point mode. A thread that cannot start
// or does not turn up is not missed.
void team_run(team_pool *pool, size_t worker, size_t size, size_t tiles, levada_task *task, void *context);

// While a worker rests, it and its helpers are other teams' guests.
void team_rest(team_pool *pool, size_t worker, bool resting);

// Runs up to `most` tiles of another worker's phase. False if there was no open seat with work.
bool team_lend(team_pool *pool, size_t worker, size_t most);

#endif
