// What it costs to bring a channel's tokens to one of its readers.
#ifndef LEVADA_PLAN_PASSAGE_H
#define LEVADA_PLAN_PASSAGE_H

#include "engine/plan/estimate.h"

// In one iteration.
typedef struct passage {
  double writer_ns, reader_ns; // For which their workers can do nothing else.
  double delay_ns;             // By which the reader is later than the writer, beyond those.
} passage;

// `idle_ns` is about how long a worker waits for others in an iteration. The delay is infinite without such a link.
passage passage_cost(const problem *given, const placement *choice, const graph_port *reader, size_t mode,
                     transfer scheme, double idle_ns);

// The least latency between the host and an accelerator.
double passage_latency(const platform_device *device);

#endif
