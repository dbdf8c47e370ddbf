#include "engine/run/planner/ledger.h"

#include "engine/base/clock.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

enum { BRIEF_SECONDS = 60, FREE_PREEMPTIONS = 3, PREEMPTION_NS = 12000000 };

// An entry is the time at which it was made, or 0 if it lasts, and then its data.
typedef int64_t stamp;

ledger_mark ledger_begin(void) {
  struct rusage usage = {0};
  getrusage(RUSAGE_SELF, &usage);
  return (ledger_mark){clock_ns(), usage.ru_nivcsw};
}

static bool was_disturbed(const ledger_mark *since) {
  ledger_mark now = ledger_begin();
  return now.preemptions - since->preemptions >
         FREE_PREEMPTIONS + (long)((now.time_ns - since->time_ns) / PREEMPTION_NS);
}

void ledger_store(cache_key key, const void *data, size_t size_bytes, const ledger_mark *since) {
  stamp made = since && was_disturbed(since) ? (stamp)time(NULL) : 0;
  char *entry = malloc(sizeof made + size_bytes);
  if (!entry) return;
  memcpy(entry, &made, sizeof made);
  memcpy(entry + sizeof made, data, size_bytes);
  cache_store(key, entry, sizeof made + size_bytes);
  free(entry);
}

bool ledger_load(cache_key key, void *out_data, size_t size_bytes) {
  char *entry = NULL;
  size_t found_bytes = 0;
  stamp made = 0;
  bool hit = cache_load(key, &entry, &found_bytes) && found_bytes == sizeof made + size_bytes;
  if (hit) memcpy(&made, entry, sizeof made);
  hit = hit && (!made || llabs((stamp)time(NULL) - made) < BRIEF_SECONDS);
  if (hit) memcpy(out_data, entry + sizeof made, size_bytes);
  free(entry);
  return hit;
}
