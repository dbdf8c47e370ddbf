#include "engine/run/flight.h"

#include "engine/base/error.h"
#include "engine/run/cores.h"
#include "engine/run/instance.h"

#include <string.h>

// Even the shortest nap takes some 60 microseconds, which only a longer wait can afford.
enum { POLL_NS = 500000, LONGEST_NAP_NS = 1000000 };

// A device that runs on the host's cores needs this one too.
static void rest(worker *self, const queue *lane, uint64_t since_ns) {
  if (cores_may_lend(self) && cores_lend_briefly(self)) return;
  uint64_t waited_ns = clock_ns() - since_ns;
  if (waited_ns < POLL_NS && strcmp(device_describe(lane->device)->kind, "cpu") != 0) return;
  nanosleep(&(struct timespec){.tv_nsec = (long)size_min(waited_ns / 64 + 1, LONGEST_NAP_NS)}, NULL);
}

static levada_status ensure_mark(worker *self, queue *lane, uint64_t mark) {
  return mark > lane->marked ? queue_mark(lane, &self->error) : LEVADA_OK;
}

static void land_oldest(crossing *port) {
  endpoint *point = port->point;
  size_t count = port->flights[port->first_flight].count;
  port->first_flight = (port->first_flight + 1) % CROSSING_FLIGHTS;
  port->flight_count--;
  point->in_flight -= count;
  crossing_landed(port, count);
  ring_advance(point->ring, point->end, count);
  if (port->flight_count || !port->closing) return;
  port->closing = false;
  ring_close(point->end);
}

static levada_status land_ended(worker *self, crossing *port) {
  const flight *newest = &port->flights[(port->first_flight + port->flight_count - 1) % CROSSING_FLIGHTS];
  TRY(ensure_mark(self, newest->lane, newest->mark));
  while (port->flight_count) {
    bool passed = false;
    const flight *oldest = &port->flights[port->first_flight];
    TRY(queue_passed(oldest->lane, oldest->mark, &passed, &self->error));
    if (!passed) break;
    land_oldest(port);
    instance_announce(port->owner, UINT64_MAX);
    self->waiting_since_ns = 0;
  }
  return LEVADA_OK;
}

levada_status flights_land(worker *self) {
  for (crossing **link = &self->in_flight; *link;) {
    TRY(land_ended(self, *link));
    if ((*link)->flight_count)
      link = &(*link)->next_in_flight;
    else
      *link = (*link)->next_in_flight;
  }
  return LEVADA_OK;
}

levada_status flights_await(worker *self, queue *lane, uint64_t mark) {
  TRY(ensure_mark(self, lane, mark));
  bool lends = mark > lane->done && cores_may_lend(self);
  for (uint64_t since_ns = self->in_flight || lends ? clock_ns() : 0; self->in_flight || lends;
       rest(self, lane, since_ns)) {
    bool passed = false;
    TRY(queue_passed(lane, mark, &passed, &self->error));
    TRY(flights_land(self));
    if (passed) break;
  }
  return queue_await(lane, mark, &self->error);
}

levada_status flight_begin(crossing *port, flight added) {
  worker *self = port->owner->worker;
  if (!port->flight_count) {
    port->next_in_flight = self->in_flight;
    self->in_flight = port;
  }
  port->flights[(port->first_flight + port->flight_count++) % CROSSING_FLIGHTS] = added;
  port->point->in_flight += added.count;
  if (!port->awaited && port->flight_count < CROSSING_FLIGHTS) return LEVADA_OK;
  const flight *oldest = &port->flights[port->first_flight];
  return flights_await(self, oldest->lane, oldest->mark);
}

levada_status flights_settle(instance *self) {
  for (const endpoint *point = self->ports; point < self->ports + self->actor->port_count; point++)
    while (point->in_flight) {
      const flight *oldest = &point->crossing->flights[point->crossing->first_flight];
      TRY(flights_await(self->worker, oldest->lane, oldest->mark));
    }
  return LEVADA_OK;
}

turn flights_turn(worker *self, bool moved) {
  if (moved)
    self->waiting_since_ns = 0;
  else if (!self->waiting_since_ns)
    self->waiting_since_ns = clock_ns();
  else
    rest(self, self->in_flight->owner->queue, self->waiting_since_ns);
  return flights_land(self) == LEVADA_OK ? TURN_MOVED : TURN_HALT;
}

void flights_finish(worker *self) {
  for (; self->in_flight; self->in_flight = self->in_flight->next_in_flight)
    while (self->in_flight->flight_count) land_oldest(self->in_flight);
  self->waiting_since_ns = 0;
}
