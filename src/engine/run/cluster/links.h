// Measuring the links from rank 0 to the others.
#ifndef LEVADA_RUN_CLUSTER_LINKS_H
#define LEVADA_RUN_CLUSTER_LINKS_H

#include "engine/plan/platform.h"

// Also gives how far the rank's clock is ahead of this one's. Its server must be idle.
levada_status link_measure(size_t rank, platform_link *out_link, int64_t *out_offset_ns, levada_error *error);

#endif
