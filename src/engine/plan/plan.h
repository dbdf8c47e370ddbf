// A plan says where each actor runs. It is plain data: whatever fills one in decides how a job runs.
#ifndef LEVADA_PLAN_PLAN_H
#define LEVADA_PLAN_PLAN_H

#include "engine/device/device.h"
#include "engine/graph/graph.h"

#define PLAN_MAX_WORKERS 64
#define PLAN_MAX_TEAM 256
#define PLAN_FEATURE_PREFIX "feature." // Of the options that switch features.

// A worker that has waited this long sleeps. Were it near the time of waking one, a single late token would keep a
// quick pipeline sleeping in every iteration.
#define PLAN_SPIN_NS 200000

// From this size on, a copy holds up the kernels for longer than it takes to hand it to another queue.
#define PLAN_SIDE_BYTES (128 << 10)

typedef struct plan_actor {
  device_address device;
  size_t worker; // Worker 0 is the thread that calls the job.
  size_t team;   // The cores that its firings start with, its worker's included.
} plan_actor;

// How a channel's tokens cross between the host and an accelerator.
typedef enum transfer {
  TRANSFER_AUTO,   // The runtime picks by size.
  TRANSFER_COPY,   // From and to ordinary host memory.
  TRANSFER_PINNED, // Through page-locked host memory, while the host and the device go on.
  TRANSFER_SHARED, // Kernels read and write host memory in place.
  TRANSFER_COUNT
} transfer;

typedef struct plan {
  plan_actor *actors;       // [actor_count]
  size_t *ring_tokens;      // [channel_count]: the size of the channel if it is a ring, or 0 for the default.
  transfer *transfers;      // [channel_count]: ignored for a channel that stays on one device.
  size_t cores;             // The most threads that may be busy at once. At least the number of workers.
  bool fixed;               // Every actor keeps its team, whatever the rates turn out to be.
  device_address requested; // It must exist, even if no actor can use it.
  feature_set flipped;      // The features that are switched the other way than in FEATURES_USUAL.
} plan;

// Places a checked graph as `options` ask (see levada_job_create), on at most `cores` cores. Call plan_deinit also
// after a failure.
levada_status plan_init(plan *out_plan, const levada_graph *graph, const levada_settings *options, size_t cores,
                        levada_error *error);
// The features that `options` switch on, and off.
levada_status plan_read_features(const levada_settings *options, feature_set *out_on, feature_set *out_off,
                                 levada_error *error);
// Gives a plan its tables, all zeros. Call plan_deinit also after a failure.
levada_status plan_allocate(plan *out_plan, const levada_graph *graph, levada_error *error);
void plan_deinit(plan *placed);

// A plan for `count` copies of `graph`, as graph_join lays them out in `whole`. Each follows `one`, on workers of its
// own as far as `cores` reach. Call plan_deinit also after a failure.
levada_status plan_repeat(const plan *one, const levada_graph *graph, size_t count, size_t cores,
                          const levada_graph *whole, plan *out_plan, levada_error *error);

// Each worker has queues of its own. So without FEATURE_QUEUES, this gives one worker all the actors of an accelerator.
void plan_join_queues(plan *placed, const levada_graph *graph);

// Divides the cores that are not workers among the actors that can use a team.
void plan_share_cores(plan *placed, const levada_graph *graph);

// Whether `options` name the actor's device, and so leave no choice.
bool plan_is_pinned(const levada_settings *options, const levada_actor *actor);

// The cores that its workers, or its largest team, need.
size_t plan_least_cores(const plan *placed, const levada_graph *graph);

// Refuses a plan that breaks an actor's contract or a limit.
levada_status plan_check(const plan *placed, const levada_graph *graph, levada_error *error);

// "auto", "copy", "pinned" or "shared".
const char *transfer_name(transfer scheme);
levada_status transfer_parse(const char *name, transfer *out_scheme, levada_error *error);

// Null when the actor has none for that device.
const levada_variant *plan_variant(const levada_actor *actor, device_address device);

static inline feature_set plan_features(const plan *placed) { return FEATURES_USUAL ^ placed->flipped; }

static inline bool plan_may_share(const levada_actor *actor) {
  return actor_has(actor, LEVADA_TEAM) || actor->type->slice_region;
}

static inline bool plan_same_device(device_address a, device_address b) {
  return a.backend == b.backend && a.index == b.index;
}

static inline bool plan_on_accelerator(const plan *placed, const levada_actor *actor) {
  return placed->actors[actor->id].device.backend != DEVICE_CPU;
}

#endif
