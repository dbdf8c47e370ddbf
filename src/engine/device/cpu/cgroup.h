// The limits that Linux control groups, version 1 or 2, put on this process.
#ifndef LEVADA_DEVICE_CPU_CGROUP_H
#define LEVADA_DEVICE_CPU_CGROUP_H

#include <stdint.h>

// UINT64_MAX where there is no limit.
typedef struct cgroup_limits {
  uint64_t cores; // The quota in whole cores, at least 1. A share of a core cannot keep a worker running.
  uint64_t memory_bytes;
} cgroup_limits;

// The tightest limits of the groups named in `membership` (/proc/self/cgroup) and of their ancestors, under `mount`
// (/sys/fs/cgroup). A file that is missing or makes no sense sets no limit.
cgroup_limits cgroup_read(const char *membership, const char *mount);

#endif
