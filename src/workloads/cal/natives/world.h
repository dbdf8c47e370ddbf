// What a running network reaches outside itself: its native functions, their files, and what it prints.
#ifndef LEVADA_CAL_WORLD_H
#define LEVADA_CAL_WORLD_H

#include "workloads/cal/front/syntax.h"
#include "workloads/cal/generate/cal_abi.cl"
#include "workloads/flow/flow.h"

typedef struct cal_world cal_world;
typedef struct cal_native cal_native;

typedef enum cal_sequel {
  CAL_GO_ON,
  CAL_LEAVE, // The caller never fires again, and the rest of the network drains.
  CAL_END,   // The whole network ends now, and well.
  CAL_FAIL,
} cal_sequel;

// One for each instance. All but `reads` is zero at the start of a job.
typedef struct cal_caller {
  bool reads;            // It has an input that is connected.
  text line;             // What it has printed since its last line break.
  bool drives;           // It counts the passes over the input.
  uint8_t written[1024]; // Bytes for the output, which wait until cal_world_pause or its next other native.
  size_t written_bytes;
} cal_caller;

// The flow owns the world, whose results go into its report. `natives` are C files, whose functions hide the built-in
// ones. `settings` may be null, or hold:
//   input, reference, output, folder, frames, loops   -i, -o, -w, -d, -f and -l
//   prints                                            "stdout" (the default, unless the output goes there), "stderr" or
//   "none"
// It opens no file but those of `natives`, and ignores other keys.
levada_status cal_world_create(levada_flow *flow, const levada_settings *settings, const char *const *natives,
                               size_t native_count, cal_world **out_world, levada_error *error);

// Whether it has C files of the user's, whose effects a rehearsal cannot hold back.
bool cal_world_is_foreign(const cal_world *world);

// Finds the code for a typed declaration. Null after an error at its place. The result lasts as long as the compiler.
const cal_native *cal_world_bind(cal_world *world, cal_compiler *c, const cal_routine *declared);

// Before each job's first call. A rehearsal reads the input, but writes and prints nothing.
levada_status cal_world_begin(cal_world *world, bool rehearsed, levada_error *error);

// These two are safe from several threads, for different callers. `operands` has at least one item, and the result
// replaces the first.
cal_sequel cal_world_call(cal_world *world, const cal_native *native, cal_caller *caller, cal_thunk *thunk,
                          cal_operand *operands, levada_error *error);
// With null for `words`, it gives out an unfinished line and frees it.
cal_sequel cal_world_print(cal_world *world, cal_caller *caller, const char *words, levada_error *error);

// Follows each run of a caller's firings.
cal_sequel cal_world_pause(cal_world *world, cal_caller *caller, levada_error *error);

// After a run that ended well: finishes the output, and then makes it appear. Both may be called more than once.
levada_status cal_world_flush(cal_world *world, levada_error *error);
levada_status cal_world_commit(cal_world *world, levada_error *error);

#endif
