// Helper threads that share the tiles of a phase with the one thread that leads them.
#ifndef LEVADA_RUN_TEAM_H
#define LEVADA_RUN_TEAM_H

#include <levada/actor.h>

typedef struct team team;

// Called by a helper, numbered from 1, after its part of a phase and before the phase ends.
typedef void team_observer(void *context, size_t member, uint64_t begin_ns, uint64_t end_ns);

// `most` counts the leader. No thread starts until a phase needs it. `observer` may be null.
levada_status team_create(size_t most, team_observer *observer, void *context, team **out_team, levada_error *error);
void team_destroy(team *group);

// Runs each tile once, on at most `size` threads, all in the caller's floating-point mode. A helper that cannot start
// or does not turn up is not missed.
void team_run(team *group, size_t size, size_t tiles, levada_task *task, void *context);

#endif
