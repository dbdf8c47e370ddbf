// The contract between the engine and an actor. docs/actors.md explains it with examples.
#ifndef LEVADA_ACTOR_H
#define LEVADA_ACTOR_H

#include <levada/device.h>
#include <levada/settings.h>
#include <levada/tensors.h>

#define LEVADA_MAX_PORTS 64
#define LEVADA_MAX_MODES 8

// One instance of an actor type in a graph.
typedef struct levada_actor levada_actor;

typedef enum levada_direction { LEVADA_INPUT, LEVADA_OUTPUT } levada_direction;

typedef enum levada_token_kind {
  LEVADA_TENSOR, // A tensor of the port's shape.
  LEVADA_CHUNK,  // A `levada_chunk` with room for as many bytes as the port's shape has, rounded up to 8.
  LEVADA_VIEW,   // Outputs only: the producer's own memory, which readers take as a tensor. See levada_actor_set_view.
} levada_token_kind;

// A chunk token starts with this, and its bytes follow.
typedef struct levada_chunk {
  uint64_t size_bytes;
} levada_chunk;

// A static port moves `tokens` tokens in each period of `period` firings (0 means 1). Its span shows them throughout
// the period, and they move at its last firing. An input also shows `peek` tokens beyond those, and leaves them.
// On a dynamic actor, `tokens + peek` is the most that one firing needs or makes, and sizes the channel.
typedef struct levada_rate {
  size_t tokens;
  size_t period;
  size_t peek;
} levada_rate;

// A row with a null name ends a table of ports. A port's number is its row.
typedef struct levada_port {
  const char *name;
  levada_direction direction;
  levada_shape shape;
  levada_rate rate; // In every mode, unless `describe` sets another.
  levada_token_kind kind;
} levada_port;

typedef enum levada_trait {
  LEVADA_DYNAMIC = 1 << 0,       // Its rates depend on its data.
  LEVADA_STATEFUL = 1 << 1,      // A firing depends on earlier ones.
  LEVADA_SIDE_EFFECTS = 1 << 2,  // It acts on the world, so it is never fired speculatively.
  LEVADA_CALLER_THREAD = 1 << 3, // Every call to it comes from the thread that called the job.
  LEVADA_TIMING = 1 << 4,        // Its results depend on when tokens arrive.
  LEVADA_TEAM = 1 << 5,          // Its CPU variant calls levada_actor_parallel.
  LEVADA_DENORMALS = 1 << 6,     // With LEVADA_TEAM: denormal numbers are not flushed to zero.
} levada_trait;

// The tokens of one port, back to back and in place in the channel.
typedef struct levada_span {
  void *data;           // For a CPU variant. Inputs are read-only.
  levada_memory memory; // For any other variant.
  size_t count;         // Tokens to read, or room to write.
  size_t moved;         // A dynamic actor sets this to the tokens that it consumed or produced. It starts at 0.
  bool ended;           // No token will follow those shown.
} levada_span;

typedef struct levada_firing {
  levada_actor *actor;
  void *state;
  levada_span *ports;
  size_t count; // A static actor fires exactly this often; a dynamic one, at most this often.
  size_t fired; // A static actor that answers LEVADA_FINISHED sets this to the firings that it made. It starts at 0.
  size_t index; // Static: firings before this call in the iteration. A call never crosses the end of a period above 1.
  size_t mode;
  size_t slice, slices; // Compute only part `slice` of `slices` of each output token. 0 of 1 without `slice_region`.
  levada_error *error;  // Never null.
} levada_firing;

typedef enum levada_outcome {
  LEVADA_FIRED,
  LEVADA_STARVED,  // Dynamic actors: nothing more can be done without input.
  LEVADA_BLOCKED,  // Dynamic actors: nothing more can be done without room for output.
  LEVADA_FINISHED, // It will never fire again, and its outputs end. Not for a static variant on an accelerator.
  LEVADA_ERROR,    // `firing->error` says why.
} levada_outcome;

typedef struct levada_actor_type levada_actor_type;

// An actor type's code for one kind of device. Only `fire` is required.
//
// A static variant for an accelerator only queues work, and keeps its counters on the device: the engine may record a
// call once and replay it in every iteration.
typedef struct levada_variant {
  size_t size; // sizeof(levada_variant)
  levada_outcome (*fire)(levada_firing *firing);
  // Without `create`, the state is the actor's context. `destroy` is also called on what a failed `create` left.
  levada_status (*create)(levada_actor *actor, void **out_state, levada_error *error);
  void (*destroy)(void *state);
  // Fills, in host memory, the `count` initial tokens of a channel that leaves `port` and was given no values.
  levada_status (*prime)(void *state, size_t port, void *tokens, size_t count, levada_error *error);
  // Reports a failure that the device met. Called when a run's work is complete.
  levada_status (*check)(void *state, levada_error *error);
  // Every variant of a type saves the same tensors, so state moves between devices.
  levada_status (*save)(void *state, levada_tensors *tensors, levada_error *error);
  levada_status (*load)(void *state, const levada_tensors *tensors, levada_error *error);
  // For an actor that makes a file or the like; see levada_job_commit. `flush` does the work that is left, and may call
  // levada_actor_parallel. `commit` makes the result appear. The planner's rehearsals call neither.
  levada_status (*flush)(void *state, levada_error *error);
  levada_status (*commit)(void *state, levada_error *error);
} levada_variant;

// A type and all that it points to must outlive every graph that uses it.
struct levada_actor_type {
  size_t size; // sizeof(levada_actor_type)
  const char *name;
  const char *summary;
  const levada_port *ports;
  const levada_setting *settings; // May be null.
  unsigned traits;
  const levada_variant *cpu, *cuda, *opencl; // At least one.
  // Optional. Sets shapes and rates from the settings or the context, when the actor joins a graph.
  levada_status (*describe)(levada_actor *actor, levada_error *error);
  // Optional. Offers slices, and names the bytes [begin, end) of a token of `port` that one slice reads or writes.
  void (*slice_region)(const levada_actor *actor, size_t port, size_t slice, size_t slices, size_t *out_begin,
                       size_t *out_end);
};

// As given to levada_graph_add, with the declared defaults filled in.
LEVADA_API const levada_settings *levada_actor_settings(const levada_actor *actor);
LEVADA_API void *levada_actor_context(const levada_actor *actor);

// For `describe`. An actor whose ports all move nothing in a mode does not fire in it.
LEVADA_API void levada_actor_set_shape(levada_actor *actor, size_t port, const levada_shape *shape);
LEVADA_API void levada_actor_set_rate(levada_actor *actor, size_t port, size_t mode, levada_rate rate);

// For `create` and later calls.
LEVADA_API levada_device *levada_actor_device(const levada_actor *actor);

// For `create`: each token of a view port, the initial ones too, is `memory` as it stands when the token moves. Readers
// see that very memory where they are done with it before the producer fires again, and a copy elsewhere.
LEVADA_API void levada_actor_set_view(levada_actor *actor, size_t port, levada_memory memory);

// For `fire` with LEVADA_TEAM: calls `task` once for each tile in [0, tiles), on the cores that the engine grants, and
// returns when all are done. Tiles must be independent, so that the result is the same on any number of cores.
typedef void levada_task(void *context, size_t tile);
LEVADA_API void levada_actor_parallel(levada_actor *actor, size_t tiles, levada_task *task, void *context);

#endif
