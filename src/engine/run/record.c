// Turning runs of accelerator work into recordings.
#include "engine/base/error.h"
#include "engine/run/instance.h"
#include "engine/run/program.h"

#include <stdlib.h>

enum {
  SEGMENT_WEIGHT = 256, // Longer runs are cut, so that the device starts sooner.
  MOST_RECORDINGS = 320,
};

typedef struct segment {
  size_t begin, end, weight;
  bool spans_rings;
  device_recording *recording;
} segment;

// An actor with state makes its firings one after another. Others make them all in one launch.
static size_t op_weight(const op *work) {
  if (!work->queue || work->kind == OP_MARK) return 0;
  return work->kind != OP_COPY && actor_has(work->instance->actor, LEVADA_STATEFUL) ? work->firing->count : 1;
}

size_t program_weight(const program *code) {
  size_t weight = 0;
  for (size_t i = 0; i < code->op_count; i++) weight += op_weight(&code->ops[i]);
  return weight;
}

static bool is_recordable(const op *work) {
  return op_weight(work) &&
         (work->kind == OP_COPY || !(work->instance->actor->unrecorded || program_in_place(work->instance)));
}

// Whether a recording may span it. Finding room earlier and freeing inputs later holds nobody up for long, whereas an
// input may depend on an output of the work before it.
static bool can_shift(const op *work) {
  if (work->kind != OP_ACQUIRE && work->kind != OP_RELEASE) return false;
  const instance *self = work->instance;
  for (const endpoint *point = self->ports; point < self->ports + self->actor->port_count; point++)
    if (point->ring && (!point->crossing || point->port->input != (work->kind == OP_RELEASE))) return false;
  return true;
}

// Whether the work at `index` can join the segment before it.
static bool continues(const program *code, const segment *last, size_t index) {
  if (code->ops[last->begin].queue != code->ops[index].queue || last->weight >= SEGMENT_WEIGHT) return false;
  for (size_t i = last->end; i < index; i++)
    if (!can_shift(&code->ops[i])) return false;
  return true;
}

static size_t find_segments(const program *code, segment *segments) {
  size_t count = 0;
  for (size_t i = 0; i < code->op_count; i++) {
    if (!is_recordable(&code->ops[i])) continue;
    segment *last = count ? &segments[count - 1] : NULL;
    if (last && continues(code, last, i)) {
      last->spans_rings |= last->end != i;
    } else {
      last = &segments[count++];
      last->begin = i;
    }
    last->end = i + 1;
    last->weight += op_weight(&code->ops[i]);
  }
  return count;
}

static int by_position(const void *a, const void *b) {
  size_t left = ((const segment *)a)->begin, right = ((const segment *)b)->begin;
  return (left > right) - (left < right);
}

static int heaviest_first(const void *a, const void *b) {
  size_t left = ((const segment *)a)->weight, right = ((const segment *)b)->weight;
  return left == right ? by_position(a, b) : (left < right) - (left > right);
}

static levada_status queue_work(const op *work, worker *owner) {
  if (work->kind == OP_COPY) return program_copy(work, owner);
  levada_outcome outcome = work->fire(work->firing);
  return outcome == LEVADA_FIRED ? LEVADA_OK : instance_refuse(work->instance, outcome);
}

static levada_status record(const program *code, segment *part, worker *owner) {
  levada_device *device = code->ops[part->begin].queue->device;
  TRY(device_record_begin(device, &owner->error));
  levada_status status = LEVADA_OK;
  for (size_t i = part->begin; i < part->end && status == LEVADA_OK; i++)
    if (code->ops[i].queue) status = queue_work(&code->ops[i], owner);
  levada_status ended = device_record_end(device, &part->recording, status == LEVADA_OK ? &owner->error : NULL);
  return status == LEVADA_OK ? ended : status;
}

// The recorded operations stay behind their replay, for the end of a stream.
static void insert_replays(program *code, const segment *segments, size_t count) {
  size_t from = code->op_count, to = from;
  for (size_t s = 0; s < count; s++) to += segments[s].recording != NULL;
  code->op_count = to;
  for (size_t s = count; s--;) {
    const segment *part = &segments[s];
    if (!part->recording) continue;
    while (from > part->begin) code->ops[--to] = code->ops[--from];
    code->ops[--to] = (op){OP_REPLAY, .recording = part->recording, .skip = part->end - part->begin,
                           .spans_rings = part->spans_rings};
  }
}

levada_status program_record(program *code, worker *owner, size_t *budget) {
  if (!program_weight(code)) return LEVADA_OK;
  op *ops = realloc(code->ops, (code->op_count + MOST_RECORDINGS) * sizeof *ops);
  if (ops) code->ops = ops;
  segment *segments = ops ? calloc(code->op_count + 1, sizeof *segments) : NULL;
  if (!segments) return fail_memory(&owner->error, "recordings");
  size_t count = find_segments(code, segments), recorded = 0;
  qsort(segments, count, sizeof *segments, heaviest_first);
  levada_status status = LEVADA_OK;
  for (size_t s = 0; s < count && recorded < MOST_RECORDINGS && status == LEVADA_OK; s++) {
    if (segments[s].weight > *budget) continue;
    *budget -= segments[s].weight;
    recorded++;
    status = record(code, &segments[s], owner);
  }
  qsort(segments, count, sizeof *segments, by_position);
  insert_replays(code, segments, count);
  free(segments);
  return status;
}
