// The Python process that keeps the workers (python/worker/keeper.py), and the files that it shares with Levada.
#ifndef LEVADA_RL_GYM_PROCESS_H
#define LEVADA_RL_GYM_PROCESS_H

#include "engine/base/text.h"

#include <jansson.h>
#include <sys/types.h>

typedef struct gym_process {
  text python; // The interpreter.
  pid_t id;    // Also of its process group; 0 before it starts.
  int lifeline, shared, mail;
} gym_process;

// Makes the files, with `shared_bytes` of zeros. Call gym_process_deinit even when it fails.
levada_status gym_process_init(gym_process *process, size_t shared_bytes, levada_error *error);
// Ends it and all that it started, and waits for that.
void gym_process_deinit(gym_process *process);

// Adds the worker's modules to `request`. `title` is for `ps`.
levada_status gym_process_start(gym_process *process, json_t *request, const char *title, levada_error *error);

// Waits at most `wait_ms` for its end.
bool gym_process_has_ended(const gym_process *process, int wait_ms);

// The first worker's description of the spaces, or null.
json_t *gym_process_read_mail(const gym_process *process);

#endif
