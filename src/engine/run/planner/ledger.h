// The cache of measurements. One that was made while other programs took the cores lasts only a minute, so that a
// busy moment does not spoil every later plan.
#ifndef LEVADA_RUN_PLANNER_LEDGER_H
#define LEVADA_RUN_PLANNER_LEDGER_H

#include "engine/base/cache.h"

// The start of a measurement.
typedef struct ledger_mark {
  uint64_t time_ns;
  long preemptions;
} ledger_mark;

ledger_mark ledger_begin(void);

// Without `since`, the entry lasts.
void ledger_store(cache_key key, const void *data, size_t size_bytes, const ledger_mark *since);

// On a miss `out_data` is left alone.
bool ledger_load(cache_key key, void *out_data, size_t size_bytes);

#endif
