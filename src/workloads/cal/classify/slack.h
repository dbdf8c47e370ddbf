// Where a channel that is larger than the network states could change the results, because an actor acts on the absence
// of tokens. Whether two guards exclude each other cannot be decided, so both tests are rules of thumb.
#ifndef LEVADA_CAL_SLACK_H
#define LEVADA_CAL_SLACK_H

#include "workloads/cal/classify/fuse.h"

// An action that competes with another on equal guards, but for other inputs, as in a memory with a read and a write
// port; or null.
const cal_action *cal_find_arbitration(const cal_entity *actor);

// For each connection, how many times its stated size it may hold, or 0 for any number. An actor that need not wait for
// its own results to come back, as a frame store, runs only as far ahead of them as those sizes let it.
size_t *cal_bound_leads(cal_compiler *c, const cal_network *network, const cal_berth *berths);

#endif
