#include "engine/run/queue.h"

#include "engine/base/clock.h"
#include "engine/base/error.h"

#include <stdio.h>
#include <stdlib.h>

enum { TIMED_SPANS = 128 };

typedef struct timed_span {
  device_event *begin, *end;
  const char *name;
  size_t track, firings;
} timed_span;

typedef struct queue_timer {
  trace *log;
  device_event *origin;
  uint64_t origin_ns, last_ns;
  timed_span spans[TIMED_SPANS];
  size_t count;
} queue_timer;

static levada_status add_timer(queue *lane, const char *side, trace *log, levada_error *error) {
  queue_timer *timer = lane->timer = calloc(1, sizeof *timer);
  if (!timer) return fail_memory(error, "a trace");
  timer->log = log;
  char name[96], number[48];
  snprintf(number, sizeof number, lane->slot ? "%zu.%zu" : "%zu", lane->worker, lane->slot);
  snprintf(name, sizeof name, "%s %s %s", device_describe(lane->device)->id, side ? side : "queue", number);
  lane->track = lane->link_track = trace_track(log, name);
  snprintf(name, sizeof name, "%s link %s", device_describe(lane->device)->id, number);
  if (!side) lane->link_track = trace_track(log, name);
  TRY(device_event_create(lane->device, true, &timer->origin, error));
  for (size_t i = 0; i < TIMED_SPANS; i++) {
    TRY(device_event_create(lane->device, true, &timer->spans[i].begin, error));
    TRY(device_event_create(lane->device, true, &timer->spans[i].end, error));
  }
  return LEVADA_OK;
}

static levada_status open_queue(queue *lane, const char *side, trace *log, levada_error *error) {
  TRY(device_open(lane->address, &lane->device, error));
  if (!lane->accelerator) return LEVADA_OK;
  for (size_t i = 0; i < QUEUE_EVENTS; i++) TRY(device_event_create(lane->device, false, &lane->events[i], error));
  return log ? add_timer(lane, side, log, error) : LEVADA_OK;
}

static levada_status create(device_address address, size_t worker, size_t slot, const char *side, trace *log,
                            queue **out_queue, levada_error *error) {
  *out_queue = NULL;
  queue *lane = calloc(1, sizeof *lane);
  if (!lane) return fail_memory(error, "a queue");
  lane->address = address;
  lane->worker = worker;
  lane->slot = slot;
  lane->accelerator = address.backend != DEVICE_CPU;
  levada_status status = open_queue(lane, side, log, error);
  if (status == LEVADA_OK)
    *out_queue = lane;
  else
    queue_destroy(lane);
  return status;
}

levada_status queue_create(device_address address, feature_set features, size_t worker, size_t slot, trace *log,
                           queue **out_queue, levada_error *error) {
  TRY(create(address, worker, slot, NULL, log, out_queue, error));
  device_switch((*out_queue)->device, features);
  return LEVADA_OK;
}

levada_status queue_open_side(queue *lane, bool upward, levada_error *error) {
  if (lane->sides[upward]) return LEVADA_OK;
  return create(lane->address, lane->worker, lane->slot, upward ? "uploads" : "downloads",
                lane->timer ? lane->timer->log : NULL, &lane->sides[upward], error);
}

void queue_destroy(queue *lane) {
  if (!lane) return;
  for (size_t i = 0; i < COUNT_OF(lane->sides); i++) queue_destroy(lane->sides[i]);
  for (size_t i = 0; lane->timer && i < TIMED_SPANS; i++) {
    device_event_destroy(lane->timer->spans[i].begin);
    device_event_destroy(lane->timer->spans[i].end);
  }
  if (lane->timer) device_event_destroy(lane->timer->origin);
  for (size_t i = 0; i < QUEUE_EVENTS; i++) device_event_destroy(lane->events[i]);
  device_close(lane->device);
  free(lane->timer);
  free(lane);
}

levada_status queue_mark(queue *lane, levada_error *error) {
  return device_event_mark(lane->events[++lane->marked % QUEUE_EVENTS], error);
}

// The mark itself, or else the oldest that still has its event.
static uint64_t stand_in(const queue *lane, uint64_t mark) {
  return mark + QUEUE_EVENTS <= lane->marked ? lane->marked - QUEUE_EVENTS + 1 : mark;
}

levada_status queue_await(queue *lane, uint64_t mark, levada_error *error) {
  if (mark <= lane->done) return LEVADA_OK;
  mark = stand_in(lane, mark);
  TRY(device_event_wait(lane->events[mark % QUEUE_EVENTS], error));
  lane->done = mark;
  return LEVADA_OK;
}

levada_status queue_passed(queue *lane, uint64_t mark, bool *out_passed, levada_error *error) {
  *out_passed = mark <= lane->done;
  if (*out_passed) return LEVADA_OK;
  mark = stand_in(lane, mark);
  TRY(device_event_passed(lane->events[mark % QUEUE_EVENTS], out_passed, error));
  if (*out_passed) lane->done = mark;
  return LEVADA_OK;
}

levada_status queue_follow(queue *lane, queue *leader, levada_error *error) {
  TRY(queue_mark(leader, error));
  return device_follow(lane->device, leader->events[leader->marked % QUEUE_EVENTS], error);
}

static levada_status report_times(queue_timer *timer, levada_error *error) {
  size_t count = timer->count;
  timer->count = 0;
  for (const timed_span *span = timer->spans; span < timer->spans + count; span++) {
    uint64_t begin_ns = 0, end_ns = 0;
    TRY(device_event_wait(span->end, error));
    TRY(device_event_elapsed(timer->origin, span->begin, &begin_ns, error));
    TRY(device_event_elapsed(timer->origin, span->end, &end_ns, error));
    // The two clocks are matched only roughly, and the events of a queue must not overlap.
    begin_ns = begin_ns + timer->origin_ns > timer->last_ns ? begin_ns + timer->origin_ns : timer->last_ns;
    timer->last_ns = end_ns + timer->origin_ns > begin_ns ? end_ns + timer->origin_ns : begin_ns;
    trace_event(timer->log, span->track, span->name, begin_ns, timer->last_ns, span->firings);
  }
  return LEVADA_OK;
}

levada_status queue_finish(queue *lane, levada_error *error) {
  if (!lane->accelerator) return LEVADA_OK;
  TRY(device_wait(lane->device, error));
  lane->done = lane->marked;
  for (size_t i = 0; i < COUNT_OF(lane->sides); i++)
    if (lane->sides[i]) TRY(queue_finish(lane->sides[i], error));
  return lane->timer ? report_times(lane->timer, error) : LEVADA_OK;
}

levada_status queue_time_begin(queue *lane, levada_error *error) {
  queue_timer *timer = lane->timer;
  if (!timer) return LEVADA_OK;
  if (timer->count == TIMED_SPANS) TRY(queue_finish(lane, error));
  if (!timer->count) {
    TRY(device_event_mark(timer->origin, error));
    TRY(device_event_wait(timer->origin, error));
    timer->origin_ns = clock_ns();
  }
  return device_event_mark(timer->spans[timer->count].begin, error);
}

levada_status queue_time_end(queue *lane, size_t track, const char *name, size_t firings, levada_error *error) {
  if (!lane->timer) return LEVADA_OK;
  timed_span *span = &lane->timer->spans[lane->timer->count];
  *span = (timed_span){span->begin, span->end, name, track, firings};
  TRY(device_event_mark(span->end, error));
  lane->timer->count++;
  return LEVADA_OK;
}
