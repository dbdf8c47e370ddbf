// All that follows from a graph and its plan before a device is opened: the stages, their firing orders, and the
// place of every token.
#ifndef LEVADA_PLAN_SCHEDULE_H
#define LEVADA_PLAN_SCHEDULE_H

#include "engine/plan/order.h"
#include "engine/plan/plan.h"

#define SCHEDULE_MAX_PASSES 6
#define SCHEDULE_ROAMING_BYTES (8 << 20) // A ring at a roaming actor on an accelerator, whose calls take half.

typedef enum storage {
  STORAGE_ARENA, // On one device and empty between iterations, so it shares memory with others of its stage.
  STORAGE_OWN,   // Inside a stage, with initial tokens or on several devices. Every copy has the same layout.
  STORAGE_ALIAS, // A view that its readers see directly.
  STORAGE_RING,  // Between stages, or at a dynamic actor.
} storage;

typedef struct schedule_channel {
  storage storage;
  size_t tokens;       // Its size, when it is a ring or has its own memory.
  size_t arena;        // The actor under which its arena is listed.
  size_t most_written; // In one call, in bytes.
} schedule_channel;

// A call of an actor, or else a move of the tokens that wait in a channel. Offsets are in bytes.
typedef struct pass_step {
  size_t actor; // GRAPH_NONE for a move.
  union {
    struct {
      size_t first, count; // `first` firings precede it in the pass.
      size_t offsets;      // Where the offsets of its ports start in those of the pass.
    };
    struct {
      size_t channel, from, to, size_bytes; // The two ranges overlap only if the channel never leaves the CPU.
    };
  };
} pass_step;

// Whole iterations of a stage. Before and after a pass, the initial tokens of each channel lie at its start.
typedef struct pass {
  size_t iterations;
  pass_step *steps;
  size_t step_count;
  size_t *offsets;
} pass;

typedef struct schedule_mode {
  pass passes[SCHEDULE_MAX_PASSES]; // One iteration, and then ever more of them in the same number of calls.
  size_t pass_count;                // 0 when the stage is idle.
} schedule_mode;

typedef struct schedule_stage {
  size_t worker;
  size_t region; // The stages of a region share one firing order, and count iterations together.
  bool shares_region;
  bool atomic; // It starts an iteration only when its rings let it finish.
  schedule_mode modes[LEVADA_MAX_MODES];
} schedule_stage;

typedef struct schedule {
  const levada_graph *graph;
  const plan *plan;
  size_t *stage_of;                  // [actor_count]: GRAPH_NONE for a dynamic actor.
  size_t *firings[LEVADA_MAX_MODES]; // [actor_count]: in one iteration.
  size_t *arena_bytes;               // [actor_count]: listed under the first actor of a stage on each device.
  schedule_channel *channels;
  schedule_stage *stages;
  size_t stage_count, region_count;
  size_t stream_batch; // The iterations that a stream's calls take at once; 1 for any other graph.
} schedule;

// Refuses a graph that is inconsistent, deadlocks or passes a limit. Call schedule_deinit also after a failure.
levada_status schedule_init(schedule *out_schedule, const levada_graph *graph, const plan *placed, levada_error *error);
void schedule_deinit(schedule *built);

// Refuses channels that need more of the host's memory. Its pages cost nothing until they are written, so without this
// a graph too large would be killed in mid-run.
levada_status schedule_check_memory(const schedule *built, uint64_t limit_bytes, levada_error *error);

// Frees the passes, which can be large, and keeps the rest.
void schedule_drop_passes(schedule *built);

// Gives addresses to those calls of `calls` that belong to `stage`, and grows the channels and arenas to fit.
levada_status schedule_lay_out(schedule *built, size_t stage, size_t mode, const order *calls, pass *out_pass,
                               levada_error *error);

// Refuses a channel of `tokens` tokens that passes GRAPH_MAX_BYTES.
levada_status schedule_check_size(const graph_channel *channel, size_t tokens, levada_error *error);

// Whether any end of the channel is on an accelerator.
bool schedule_leaves_cpu(const schedule *built, const graph_channel *channel);

#endif
