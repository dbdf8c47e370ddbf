// A pass of a stage as a list of operations, with every address and argument worked out.
#ifndef LEVADA_RUN_PROGRAM_H
#define LEVADA_RUN_PROGRAM_H

#include "engine/run/runtime.h"

typedef enum op_kind {
  OP_CALL,    // Calls `fire` directly.
  OP_FIRE,    // Calls it through instance_fire.
  OP_ACQUIRE, // Finds the tokens and room in the rings of the call that follows, or waits for them.
  OP_RELEASE, // Moves the tokens in the rings of the call before.
  OP_COPY,
  OP_AWAIT,  // Waits until the device is done with a mapped site.
  OP_MARK,   // Marks a queue,
  OP_HOLD,   // and notes that the device uses a mapped site until then.
  OP_REPLAY, // Stands for the `skip` operations after it.
} op_kind;

typedef struct op {
  op_kind kind;
  queue *queue; // The accelerator that it gives work to, or marks.
  union {
    struct {
      levada_outcome (*fire)(levada_firing *firing);
      levada_firing *firing;
      instance *instance;
      size_t first; // Firings before it in the pass.
    };
    struct {
      const channel *channel;
      site *to, *from;
      size_t to_offset, from_offset, size_bytes;
    };
    site *site;
    struct {
      device_recording *recording;
      size_t skip;
      bool spans_rings; // Some of those acquire or release.
    };
  };
} op;

typedef struct program {
  size_t iterations;
  op *ops;
  size_t op_count;
  levada_firing *firings;
  levada_span *spans;
  bool awaits;  // The host waits for a device, so it cannot run far ahead of it.
  bool crosses; // An accelerator moves tokens through a ring.
} program;

// Writes out `steps`, `repeats` times over. Call program_deinit also after a failure.
levada_status program_init(program *out_program, worker *owner, size_t mode, const pass *steps, size_t repeats,
                           levada_error *error);
void program_deinit(program *code);

// Roughly, the launches that it queues on accelerators.
size_t program_weight(const program *code);

// Records its runs of accelerator work, the longest first, while `*budget` of weight lasts.
levada_status program_record(program *code, worker *owner, size_t *budget);

// Whether kernels of the actor use a ring in place.
bool program_in_place(const instance *self);

// Performs an OP_COPY.
levada_status program_copy(const op *copy, worker *owner);

#endif
