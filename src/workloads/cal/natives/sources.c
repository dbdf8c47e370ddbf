// The natives that read the input, count the passes over it, and end the run.
#include "engine/base/error.h"
#include "engine/base/file.h"
#include "workloads/cal/natives/builtin.h"

#include <stdlib.h>
#include <sys/stat.h>

// More than the channels before a decoder hold, so that one that will ever give a frame has given it.
enum { FRUITLESS_BYTES = 64 << 20 };

static levada_status take_input(native_call *call, tape **out_tape) {
  cal_world *world = call->world;
  if (!world->files.input) {
    levada_fail(call->error, LEVADA_INVALID, "%s needs an input: name a file with -i", call->native->name);
    return LEVADA_INVALID;
  }
  if (!world->input) TRY(tape_open(world->files.input, world->flow, &world->input, call->error));
  *out_tape = world->input;
  return LEVADA_OK;
}

static levada_status take_handle(native_call *call, tape **out_tape) {
  int64_t handle = call->operands[0].integer;
  *out_tape = handle >= 1 && handle <= MOST_HANDLES ? call->world->job.handles[handle - 1] : NULL;
  if (*out_tape) return LEVADA_OK;
  levada_fail(call->error, LEVADA_FAILED, "%s is given %jd, which is not the handle of an open file",
              call->native->name, (intmax_t)handle);
  return LEVADA_FAILED;
}

// Going back from the middle, as after a look at a header, does not end a pass.
static void rewind_tape(tape *from) {
  if (from->offset && tape_left(from) < from->last_read_bytes) from->passes++;
  from->offset = 0;
}

// Only one thread at a time counts, so a plain store will do.
static void count_read(cal_world *world, const tape *from, size_t size_bytes) {
  world->job.read_bytes += size_bytes;
  if (world->job.rehearsed) return;
  _Atomic uint64_t *done = &world->flow->done_bytes;
  atomic_store_explicit(done, atomic_load_explicit(done, memory_order_relaxed) + size_bytes, memory_order_relaxed);
  if (from == world->input && world->files.loops > 0 && world->job.read_bytes == size_bytes)
    atomic_store(&world->flow->total_bytes, from->size_bytes * (uint64_t)world->files.loops);
}

// A source that reads on after its last pass is parked, whether or not it asks about loops.
static levada_status read_into(native_call *call, tape *from, void *to, size_t size_bytes) {
  cal_world *world = call->world;
  if (!size_bytes) return LEVADA_OK;
  if (!tape_left(from)) rewind_tape(from);
  if (!from->size_bytes || (world->files.loops > 0 && from->passes >= (uint64_t)world->files.loops)) {
    call->sequel = CAL_LEAVE;
    return LEVADA_OK;
  }
  if (size_bytes > tape_left(from))
    return levada_fail(call->error, LEVADA_INVALID,
                       "%s ends too soon: %s wants %zu bytes at byte %ju, and %ju are left", tape_name(from),
                       call->native->name, size_bytes, (uintmax_t)from->offset, (uintmax_t)tape_left(from));
  if (from->passes && !world->loops_given && !world->job.frames && !world->job.ticks &&
      world->job.read_bytes > from->size_bytes + FRUITLESS_BYTES)
    return levada_fail(call->error, LEVADA_INVALID, "-f waits for frames, but %ju passes over %s have given none",
                       (uintmax_t)from->passes, tape_name(from));
  from->last_read_bytes = size_bytes;
  count_read(world, from, size_bytes);
  return tape_read(from, to, size_bytes, call->error);
}

// The list is operand `index`, and the count follows it.
static levada_status read_list(native_call *call, tape *from, size_t index) {
  int64_t count = call->operands[index + 1].integer;
  TRY(native_check_room(call, index, count));
  return read_into(call, from, call->operands[index].list, (size_t)count);
}

static levada_status give_size(native_call *call, const tape *of) {
  const cal_type *type = call->native->result;
  size_t bits =
      type && type->kind == CAL_INTEGER ? 8 * cal_bytes(type->container) - cal_is_signed(type->container) : 64;
  if (bits < 64 && of->size_bytes >> bits)
    return levada_fail(call->error, LEVADA_INVALID, "%s has %ju bytes, more than the result of %s can hold",
                       tape_name(of), (uintmax_t)of->size_bytes, call->native->name);
  call->operands[0].integer = (int64_t)of->size_bytes;
  return LEVADA_OK;
}

// Several actors may call it, and a late one must not move the first one's place.
static levada_status init(native_call *call) {
  tape *from = NULL;
  return take_input(call, &from);
}

static levada_status size_of_input(native_call *call) {
  tape *from = NULL;
  TRY(take_input(call, &from));
  return give_size(call, from);
}

static levada_status read_bytes(native_call *call) {
  tape *from = NULL;
  TRY(take_input(call, &from));
  return read_list(call, from, 0);
}

static levada_status read_byte(native_call *call) {
  tape *from = NULL;
  uint8_t byte = 0;
  TRY(take_input(call, &from));
  TRY(read_into(call, from, &byte, 1));
  call->operands[0].integer = byte;
  return LEVADA_OK;
}

static levada_status rewind_input(native_call *call) {
  if (call->world->input) rewind_tape(call->world->input);
  return LEVADA_OK;
}

static levada_status count_pass(native_call *call) {
  call->caller->drives = true;
  atomic_fetch_add(&call->world->job.counted_passes, 1);
  return LEVADA_OK;
}

// Displays exit as soon as this holds, with frames still on their way. So only the source is told.
static levada_status is_last_pass_done(native_call *call) {
  const cal_world *world = call->world;
  call->operands[0].integer =
      call->caller->drives && world->files.loops > 0 && atomic_load(&world->job.counted_passes) >= world->files.loops;
  return LEVADA_OK;
}

static levada_status give_loops(native_call *call) {
  call->operands[0].integer = call->world->files.loops;
  return LEVADA_OK;
}

static levada_status leave(native_call *call) { return native_exit(call, call->operands[0].integer); }

// The flow checks the files that it knows before the run, and this one is named only now.
static levada_status open_apart(cal_world *world, const char *path, tape **out_tape, levada_error *error) {
  struct stat read, written;
  if (world->files.output && stat(path, &read) == 0 && stat(world->files.output, &written) == 0 &&
      S_ISREG(read.st_mode) && read.st_dev == written.st_dev && read.st_ino == written.st_ino)
    return levada_fail(error, LEVADA_INVALID, "%s and %s are one file: give the output another name", path,
                       world->files.output);
  return tape_open(path, world->flow, out_tape, error);
}

static levada_status open_handle(native_call *call) {
  cal_world *world = call->world;
  size_t slot = 0;
  while (slot < MOST_HANDLES && world->job.handles[slot]) slot++;
  if (slot == MOST_HANDLES)
    return levada_fail(call->error, LEVADA_FAILED, "%s has %d files open, and can open no more", call->native->name,
                       MOST_HANDLES);
  const char *name = call->operands[0].string ? call->operands[0].string : "";
  char *path = world->files.folder || *name != '/' ? file_join(world->files.folder ? world->files.folder : ".", name)
                                                   : strdup(name);
  if (!path) return fail_memory(call->error, name);
  levada_status status = open_apart(world, path, &world->job.handles[slot], call->error);
  free(path);
  call->operands[0].integer = (int64_t)slot + 1;
  return status;
}

static levada_status size_of_handle(native_call *call) {
  tape *from = NULL;
  TRY(take_handle(call, &from));
  return give_size(call, from);
}

static levada_status read_handle(native_call *call) {
  tape *from = NULL;
  TRY(take_handle(call, &from));
  return read_list(call, from, 1);
}

static levada_status rewind_handle(native_call *call) {
  tape *from = NULL;
  TRY(take_handle(call, &from));
  rewind_tape(from);
  return LEVADA_OK;
}

static levada_status close_handle(native_call *call) {
  tape *from = NULL;
  TRY(take_handle(call, &from));
  tape_close(from);
  call->world->job.handles[call->operands[0].integer - 1] = NULL;
  return LEVADA_OK;
}

const builtin source_builtins[] = {
    {"source_init", "", "", init},
    {"source_sizeOfFile", "", "i", size_of_input},
    {"source_readNBytes", "bi", "", read_bytes},
    {"source_readByte", "", "i", read_byte},
    {"source_rewind", "", "", rewind_input},
    {"source_close", "", ""},
    {"source_decrementNbLoops", "", "", count_pass},
    {"source_isMaxLoopsReached", "", "i", is_last_pass_done, .unlocked = true},
    {"source_getNbLoop", "", "i", give_loops, .unlocked = true},
    {"source_exit", "i", "", leave},
    {"source_open", "s", "i", open_handle},
    {"source_sizeOfFileFd", "i", "i", size_of_handle},
    {"source_readNBytesFd", "ibi", "", read_handle},
    {"source_rewindFd", "i", "", rewind_handle},
    {"source_closeFd", "i", "", close_handle},
    {NULL},
};
