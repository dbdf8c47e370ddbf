// What it costs to bring a channel's tokens to one of its readers.
#ifndef LEVADA_PLAN_CROSSING_H
#define LEVADA_PLAN_CROSSING_H

#include "engine/plan/estimate.h"

// In one iteration.
typedef struct crossing {
  double delay_ns;             // By which the reader is later than the writer.
  double writer_ns, reader_ns; // For which their workers can do nothing else.
} crossing;

// `idle_ns` is about how long a worker waits for others in an iteration. The delay is infinite without such a link.
crossing crossing_cost(const problem *given, const placement *choice, const graph_port *reader, size_t mode,
                       transfer scheme, double idle_ns);

// The least latency between the host and an accelerator.
double crossing_latency(const platform_device *device);

#endif
