// TensorBoard's event files. They grow in place, so that TensorBoard can follow a run.
#ifndef LEVADA_RL_EVENTS_H
#define LEVADA_RL_EVENTS_H

#include <levada/status.h>

#include <stdint.h>
#include <stdio.h>

// Starts as `{0}`. For one thread at a time.
typedef struct rl_events {
  FILE *stream;
  char *path;
  int write_errno;
} rl_events;

// Makes a file in `folder` that sorts after those of earlier runs there. TensorBoard then drops what they recorded
// after `resumed_step`, or all of it if that is 0.
levada_status rl_events_open(rl_events *events, const char *folder, uint64_t resumed_step, levada_error *error);

// Buffered, and allocates nothing. A failure shows in every later flush.
void rl_events_add(rl_events *events, const char *tag, uint64_t step, double value);

// Lets readers see what was added.
levada_status rl_events_flush(rl_events *events, levada_error *error);

// Flushes, and closes even if that fails. Accepts zeroed or closed `events`.
levada_status rl_events_close(rl_events *events, levada_error *error);

// Removes Levada's event files in `folder`, but for the one at the path `kept`, which may be null.
void rl_events_remove(const char *folder, const char *kept);

#endif
