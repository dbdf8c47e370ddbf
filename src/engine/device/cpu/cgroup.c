#include "engine/device/cpu/cgroup.h"

#include "engine/base/file.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

// The numbers that a file starts with; 0 for one that is absent, "max" or "-1".
typedef struct numbers {
  uint64_t first, second;
} numbers;

static numbers read_numbers(const char *folder, const char *name) {
  numbers found = {0};
  char path[PATH_MAX], *content = NULL;
  size_t size = 0;
  if (snprintf(path, sizeof path, "%s/%s", folder, name) >= (int)sizeof path) return found;
  if (file_read(path, 64, &content, &size, NULL) == LEVADA_OK && isdigit((unsigned char)*content)) {
    char *rest = NULL;
    found.first = strtoull(content, &rest, 10);
    found.second = strtoull(rest, NULL, 10);
  }
  free(content);
  return found;
}

static void limit_cores(cgroup_limits *limits, uint64_t quota, uint64_t period) {
  if (quota == 0 || period == 0) return;
  uint64_t cores = quota < period ? 1 : quota / period;
  if (cores < limits->cores) limits->cores = cores;
}

static void limit_memory(cgroup_limits *limits, uint64_t bytes) {
  if (bytes > 0 && bytes < limits->memory_bytes) limits->memory_bytes = bytes;
}

static bool lists(const char *controllers, const char *name) {
  for (const char *at = controllers; *at; at += *at == ',') {
    size_t length = strcspn(at, ",");
    if (length == strlen(name) && strncmp(at, name, length) == 0) return true;
    at += length;
  }
  return false;
}

static void read_group(const char *folder, const char *controllers, cgroup_limits *limits) {
  if (*controllers == '\0') { // Version 2 names none.
    numbers quota = read_numbers(folder, "cpu.max");
    limit_cores(limits, quota.first, quota.second);
    limit_memory(limits, read_numbers(folder, "memory.max").first);
  }
  if (lists(controllers, "cpu"))
    limit_cores(limits, read_numbers(folder, "cpu.cfs_quota_us").first,
                read_numbers(folder, "cpu.cfs_period_us").first);
  if (lists(controllers, "memory")) limit_memory(limits, read_numbers(folder, "memory.limit_in_bytes").first);
}

// line = number ":" controllers ":" path
// A container may see its own group as the mount's root, under a path that only the host has: the climb ends there.
static void read_line(char *line, const char *mount, cgroup_limits *limits) {
  strsep(&line, ":");
  const char *controllers = strsep(&line, ":");
  if (!line) return;
  if (strcmp(line, "/") == 0) *line = '\0';
  for (;;) {
    char folder[PATH_MAX];
    if (snprintf(folder, sizeof folder, "%s/%s%s", mount, controllers, line) < (int)sizeof folder)
      read_group(folder, controllers, limits);
    char *slash = strrchr(line, '/');
    if (!slash) return;
    *slash = '\0';
  }
}

cgroup_limits cgroup_read(const char *membership, const char *mount) {
  cgroup_limits limits = {UINT64_MAX, UINT64_MAX};
  char *content = NULL;
  size_t size = 0;
  if (file_read(membership, 1 << 16, &content, &size, NULL) != LEVADA_OK) return limits;
  for (char *rest = content; rest;) read_line(strsep(&rest, "\n"), mount, &limits);
  free(content);
  return limits;
}
