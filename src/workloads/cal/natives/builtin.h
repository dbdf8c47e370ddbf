// The inside of a world, and the form of a built-in native.
#ifndef LEVADA_CAL_BUILTIN_H
#define LEVADA_CAL_BUILTIN_H

#include "workloads/cal/natives/foreign.h"
#include "workloads/cal/natives/tape.h"

#include <stdio.h>

enum { MOST_OPERANDS = 6, MOST_HANDLES = 256 };

typedef struct picture_shape {
  const struct picture_layout *layout;
  size_t width, height;
} picture_shape;

// What starts as zeros for each job.
typedef struct world_job {
  bool rehearsed, flushed, committed;
  _Atomic cal_sequel ending; // CAL_END or CAL_FAIL, once no native may have an effect.
  levada_error failure;
  _Atomic int64_t counted_passes;
  uint64_t read_bytes;
  tape *handles[MOST_HANDLES];
  output *output;
  uint64_t written_bytes, compared_bytes;
  uint64_t shown, checked; // The calls that display a picture, and those that compare one.
  uint64_t frames, ticks;  // The pictures that were taken, and those that the network says it has decoded.
  picture_shape first;
  uint64_t reference_start; // Of the first frame.
} world_job;

struct cal_world {
  levada_flow *flow;
  cal_files files;
  bool loops_given;
  FILE *prints; // May be null.
  foreign *foreign;
  tape *input, *reference; // They stay open from job to job, as a pipe can be read only once.
  pthread_mutex_t lock;    // Guards the tapes, the user's code and the job.
  world_job job;
};

typedef struct native_call {
  cal_world *world;
  cal_caller *caller;
  const cal_native *native;
  cal_operand *operands; // The result replaces the first.
  levada_error *error;
  cal_sequel sequel; // If it succeeds.
} native_call;

typedef struct builtin {
  const char *name;
  // A letter for each operand, and one for the result if it has any: i for an integer or a truth, r for a real, s for a
  // string, b for a list of bytes and l for a list that it leaves alone.
  const char *takes, *gives;
  levada_status (*run)(native_call *call); // Null if it does nothing, and gives 0.
  bool unlocked;                           // It changes nothing, and reads only what is fixed or atomic.
  double (*unary)(double);                 // A pure one has one of these two, and no `run`.
  double (*binary)(double, double);
} builtin;

// Each ends with a null name.
extern const builtin source_builtins[], picture_builtins[], byte_builtins[], math_builtins[];

struct cal_native {
  const char *name;
  const builtin *builtin; // Null for the user's,
  size_t index;           // which has this place among its functions.
  const cal_type *formals[MOST_OPERANDS], *result;
  bool converts; // An integer is passed for a real.
};

// Turns the operands into what a built-in native takes, and its result into what was declared.
void native_convert_operands(const cal_native *native, cal_operand *operands);
void native_convert_result(const cal_native *native, cal_operand *result);

// Refuses a count of bytes that the list at operand `index` does not hold.
levada_status native_check_room(const native_call *call, size_t index, int64_t wanted_bytes);

// Writes those that the caller has gathered. A call for each byte would take longer than most actors.
levada_status native_write_bytes(native_call *call);

// What C's exit means for the network.
levada_status native_exit(native_call *call, int64_t code);

// These open the file at the first call. They give null if none was named, and in a rehearsal.
levada_status world_output(cal_world *world, output **out_output, levada_error *error);
levada_status world_reference(cal_world *world, tape **out_reference, levada_error *error);

// Whether the reference may start again at its end, as the input does.
static inline bool world_repeats(const cal_world *world) { return world->files.loops != 1; }

#endif
