// What it costs to bring a channel's tokens to one of its readers.
#ifndef LEVADA_PLAN_PASSAGE_H
#define LEVADA_PLAN_PASSAGE_H

#include "engine/plan/estimate.h"

// A placement, with what follows from it.
typedef struct routing {
  const problem *given;
  const placement *choice;
  size_t stages[PROBLEM_MAX_ACTORS], stage_count;
  transfer transfers[PROBLEM_MAX_PORTS]; // By channel: the scheme that crosses soonest, or TRANSFER_AUTO for none.
} routing;

void routing_init(routing *out_routes, const problem *given, const placement *choice);

// In one iteration.
typedef struct passage {
  double writer_ns, reader_ns; // For which their workers can do nothing else.
  double delay_ns;             // By which the reader is later than the writer, beyond those.
  double down_ns, up_ns;       // Of that delay: copies on queues of their own, from and to an accelerator.
} passage;

// `idle_ns` is about how long a worker waits for others in an iteration. The delay is infinite without such a link.
passage passage_cost(const routing *routes, const graph_port *reader, size_t mode, double idle_ns);

// The least latency between the host and an accelerator.
double passage_latency(const platform_device *device);

#endif
