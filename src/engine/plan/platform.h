// A machine as the planner sees it: devices and the links between them. docs/planning.md describes its file.
#ifndef LEVADA_PLAN_PLATFORM_H
#define LEVADA_PLAN_PLATFORM_H

#include "engine/base/text.h"
#include "engine/plan/plan.h"

#define PLATFORM_MAX_DEVICES 32
#define PLATFORM_MAX_NODES 64
#define PLATFORM_HOST 0

// A message of n bytes arrives after `latency_ns + n / bytes_per_ns`. In a stream of them, each takes up
// `overhead_ns + n / bytes_per_ns`.
typedef struct platform_link {
  double latency_ns, overhead_ns;
  double bytes_per_ns; // 0 when there is no such link.
} platform_link;

typedef struct platform_device {
  device_address address;
  char id[DEVICE_ID_BYTES], name[128], kind[8]; // The name may be empty.
  char driver[64];
  double gflops;                       // The host's is that of one core.
  double startup_ns;                   // To open an accelerator,
  double firing_ns;                    // and its shortest firing.
  platform_link links[TRANSFER_COUNT]; // Between an accelerator and the host. TRANSFER_AUTO has none.
  double bus_bytes_per_ns;             // Of a long pinned copy. 0 for that link's own rate.
} platform_device;

// A machine of a cluster, and its link to the others.
typedef struct platform_node {
  double gflops, memory_bytes;
  platform_link link;
} platform_node;

typedef struct platform {
  platform_device devices[PLATFORM_MAX_DEVICES]; // The host comes first.
  size_t count;
  size_t cores; // 0 when the file has only nodes. The host is then not described, and `count` is 1.
  platform_link between_cores;
  double wake_ns;                          // The latency between cores when the receiver sleeps.
  double copy_bytes_per_ns;                // Within one core.
  platform_node nodes[PLATFORM_MAX_NODES]; // By rank.
  size_t node_count;
} platform;

// The device's place in `devices`, or GRAPH_NONE.
static inline size_t platform_find(const platform *machine, device_address address) {
  for (size_t d = 0; d < machine->count; d++)
    if (plan_same_device(machine->devices[d].address, address)) return d;
  return GRAPH_NONE;
}

levada_status platform_read(const char *path, platform *out_machine, levada_error *error);
void platform_format(const platform *machine, text *out);

#endif
