// A worker's queue on one device: which of its work the host knows to be done, and that work's times for a trace.
#ifndef LEVADA_RUN_QUEUE_H
#define LEVADA_RUN_QUEUE_H

#include "engine/device/device.h"
#include "engine/run/trace.h"

#define QUEUE_EVENTS 32

typedef struct queue {
  levada_device *device;
  device_address address;
  bool accelerator;
  // Marks are numbered from 1, and take the events in turn.
  device_event *events[QUEUE_EVENTS];
  uint64_t marked, done;
  uint64_t paced;            // The mark after the latest pass that kept pace.
  struct queue_timer *timer; // Only on an accelerator, while tracing.
  size_t track, link_track;
  struct queue *sides[2]; // For large copies from and to the host, beside the kernels. Made on first use.
  size_t worker, slot;    // The latter counts the worker's queues on this device.
  struct queue *next;
} queue;

// `log` may be null.
levada_status queue_create(device_address address, feature_set features, size_t worker, size_t slot, trace *log,
                           queue **out_queue, levada_error *error);
void queue_destroy(queue *lane);

// Opens `lane->sides[upward]`, unless it is open.
levada_status queue_open_side(queue *lane, bool upward, levada_error *error);

// Marks the work queued so far as number `lane->marked`.
levada_status queue_mark(queue *lane, levada_error *error);
levada_status queue_await(queue *lane, uint64_t mark, levada_error *error);
// Whether queue_await would return at once.
levada_status queue_passed(queue *lane, uint64_t mark, bool *out_passed, levada_error *error);

// Marks `leader`, and has later work on `lane` wait for that mark.
levada_status queue_follow(queue *lane, queue *leader, levada_error *error);

// Waits for all work, that of its sides too, and passes its times to the trace.
levada_status queue_finish(queue *lane, levada_error *error);

// Work queued between these two becomes an event of the trace, if there is one. `name` must outlive the queue.
levada_status queue_time_begin(queue *lane, levada_error *error);
levada_status queue_time_end(queue *lane, size_t track, const char *name, size_t firings, levada_error *error);

#endif
