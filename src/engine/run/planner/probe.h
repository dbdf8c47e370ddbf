// Timing devices, and the links between them. A link is timed by passing tokens back and forth in a real job, so its
// figures include all that the engine adds.
#ifndef LEVADA_RUN_PLANNER_PROBE_H
#define LEVADA_RUN_PLANNER_PROBE_H

#include "engine/plan/platform.h"

typedef struct host_speeds {
  double gflops, copy_bytes_per_ns, wake_ns;
  platform_link between_cores;
} host_speeds;

levada_status probe_host(bool several_cores, host_speeds *out_speeds, levada_error *error);

// Fills in the speeds and links of the device at `device->address`.
levada_status probe_accelerator(platform_device *device, levada_error *error);

#endif
