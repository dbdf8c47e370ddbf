// Static actors that one worker fires in a fixed order.
#ifndef LEVADA_RUN_STAGE_H
#define LEVADA_RUN_STAGE_H

#include "engine/base/text.h"
#include "engine/run/program.h"

typedef struct stage_mode {
  program programs[SCHEDULE_MAX_PASSES + 1]; // Of ever more iterations.
  size_t program_count;
  size_t reach; // The longest program that is known to be quick.
} stage_mode;

struct stage {
  worker *worker;
  instance **members;
  size_t member_count;
  frontier *frontier; // Null when it is the only stage of its region.
  bool atomic, has_rings, has_accelerators;
  stage_mode modes[LEVADA_MAX_MODES];
  const program *running; // Null between passes.
  size_t next;            // The operation to go on from.
  uint64_t completed;     // Iterations in this run.
  bool interrupted;       // This run was cut short by a stop.
  bool draining;          // A member has met the end of a stream, so every call is checked against its tokens.
};

// Builds and records the programs of stage `index`. Call stage_destroy also after a failure.
levada_status stage_create(levada_job *job, size_t index, stage **out_stage, levada_error *error);
void stage_destroy(stage *self);

// Runs on until the job's iterations are done, a ring holds it up, or others should have their turn.
turn stage_turn(stage *self);

// Says what it waits for.
void stage_explain(const stage *self, text *out);

// Whether it stands between iterations with every member alive, or has none left.
bool stage_settled(const stage *self);

// Performs an operation that is not part of a call.
levada_status stage_perform(stage *self, const op *work);

// Starts to drain. The operations of the running program before `next` have been done in full.
void drain_begin(stage *self);

// Accounts for a call that made `fired` firings. Its actor finishes if `last` is set.
levada_status drain_account(const op *call, size_t fired, bool last);

// Goes on with the running program. TURN_DONE is the end of the program.
turn drain_resume(stage *self);

// Whether every member that fires in the job's mode has finished.
bool drain_complete(const stage *self);

#endif
