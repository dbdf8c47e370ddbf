// The envoy of a chain that runs: it deals items to the legs, and puts their results back in order.
#ifndef LEVADA_RUN_CLUSTER_DEALER_H
#define LEVADA_RUN_CLUSTER_DEALER_H

#include "engine/run/cluster/home.h"

enum { DEALER_LATENCIES = 255 };

// The caller fills these in.
typedef struct dealing {
  const spread_route *route;
  uint64_t topic;
  double leg_ns[SPREAD_MAX_NODES]; // What each node takes for an item in its leg,
  const int64_t *clock_offsets_ns; // and how far its clock is ahead.
  double items, output_bytes;      // `items` is 0 when unknown.
  platform_link link;              // Rank 0's, when it is paced.
  bool one_at_a_time;
  bool calm;         // Rank 0 also computes.
  bool accompanied;  // Another dealer shares its worker.
  uint64_t trial_ns; // If set, it stops its job after so long.
} dealing;

typedef struct dealer {
  envoy base;
  dealing terms;
  size_t window, slot_count; // The most items that are away, and that are away or wait for an earlier one.
  letter **slots;
  uint64_t sent, returned, given;
  size_t away[SPREAD_MAX_NODES], tracks[SPREAD_MAX_NODES];
  double free_ns[SPREAD_MAX_NODES]; // When each node should have finished those that are away.
  uint64_t taken[SPREAD_MAX_NODES]; // The items of each node.
  uint64_t traced;                  // The nodes that have a track.
  uint64_t begin_ns, latest_ns;
  double latencies_ns[DEALER_LATENCIES]; // Of the latest items.
  bool idle;
} dealer;

levada_status dealer_create(const chain *whole, const dealing *terms, dealer **out_dealer, levada_error *error);
void dealer_destroy(dealer *self);

// The median time from sending an item to having its results; 0 before the first.
double dealer_latency_ns(const dealer *self);

#endif
