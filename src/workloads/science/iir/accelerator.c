// `iir` on an accelerator. See iir.cl.
#include "engine/base/sizes.h"
#include "workloads/science/iir/iir.h"
#include "workloads/science/kit.h"

#include <stdlib.h>

extern const char embedded_iir_cl[];

enum {
  RUN_BYTES = 64,      // Of the rows that a thread holds: a power of two, up to 128.
  WARPS = 8,           // In a block.
  WARPS_PER_UNIT = 32, // A token is cut into enough spans to give each multiprocessor so many.
  TERMS = 6 + 5 * 4,
  THREADS = 256,
};

typedef struct filter {
  science_kit *kit;
  size_t element_bytes, run, span_rows, most_spans, most_levels;
  size_t matrix_size; // The numbers from one level's transition to the next.
  levada_memory sections, matrices, kept, states[2], staged;
  uint8_t levels[IIR_MOST_SECTIONS / IIR_MOST_CHAINED]; // For each stage, those that are not forgotten.
} filter;

static levada_memory after(const filter *self, levada_memory memory, size_t count) {
  return memory_after(memory, count * self->element_bytes);
}

// Takes `values` over, which is null if memory ran out.
static levada_status upload(const filter *self, double *values, size_t count, levada_memory *out_memory,
                            levada_error *error) {
  float *narrow = values && self->element_bytes == sizeof(float) ? malloc(count * sizeof *narrow) : NULL;
  for (size_t i = 0; narrow && i < count; i++) narrow[i] = (float)values[i];
  const void *data = self->element_bytes == sizeof(float) ? (void *)narrow : values;
  levada_status status = data ? kit_buffer(self->kit, data, count * self->element_bytes, out_memory, error)
                              : levada_fail(error, LEVADA_NO_MEMORY, "no room for %zu coefficients", count);
  free(narrow);
  free(values);
  return status;
}

static levada_status upload_sections(filter *self, const iir_problem *problem, levada_error *error) {
  double *terms = calloc(problem->count * TERMS, sizeof *terms);
  for (size_t k = 0; terms && k < problem->count; k++) {
    const iir_section *s = &problem->sections[k];
    double *own = terms + k * TERMS;
    own[0] = s->p, own[1] = s->q, own[2] = s->d, own[3] = s->through, own[4] = s->from_u, own[5] = s->from_v;
    for (size_t level = 0; level < 5; level++)
      iir_transition(problem, &(iir_stage){s, k, 1, 2}, self->run << level, own + 6 + 4 * level);
  }
  return upload(self, terms, problem->count * TERMS, &self->sections, error);
}

static levada_status upload_matrices(filter *self, const iir_problem *problem, levada_error *error) {
  size_t count = iir_stage_count(problem) * self->most_levels * self->matrix_size;
  if (!count) return LEVADA_OK;
  double *matrices = calloc(count, sizeof *matrices);
  for (size_t i = 0; matrices && i < iir_stage_count(problem); i++) {
    iir_stage stage = iir_stage_at(problem, i);
    size_t level = 0;
    while (level < self->most_levels && iir_transition(problem, &stage, self->span_rows << level,
                                                       matrices + (i * self->most_levels + level) * self->matrix_size))
      level++;
    self->levels[i] = (uint8_t)level;
  }
  return upload(self, matrices, count, &self->matrices, error);
}

static levada_status init(void *state, const science_task *task, const science_site *site, levada_error *error) {
  filter *self = state;
  const iir_problem *problem = task->problem;
  const device_info *device = device_describe(site->kit->device);
  if (!task->items) return LEVADA_OK;
  if (problem->doubles && !device->doubles)
    return levada_fail(error, LEVADA_INVALID, "%s has no float64, in which %s would be filtered; give float32 input",
                       device->id, task->origin);
  self->kit = site->kit;
  self->element_bytes = problem->doubles ? sizeof(double) : sizeof(float);
  self->run = RUN_BYTES / self->element_bytes;
  size_t tile_rows = 32 * self->run, wanted = device->units * WARPS_PER_UNIT / problem->channels;
  self->span_rows = tile_rows * divide_up(task->step, tile_rows * (wanted ? wanted : 1));
  self->most_spans = divide_up(task->step, self->span_rows);
  while ((size_t)1 << self->most_levels < self->most_spans) self->most_levels++;
  iir_stage widest = iir_stage_at(problem, 0);
  self->matrix_size = 2 * widest.count * widest.width;

  const char *real = problem->doubles ? "double" : "float";
  TRY(kit_build(self->kit, (const char *[]){embedded_iir_cl, NULL}, error,
                "#define real %s\n#define SHUFFLE levada_shuffle_%s\n#define RUN %zu\n#define WARPS %d\n"
                "#define TERMS %d\n#define BANK %d\n",
                real, real, self->run, WARPS, TERMS, problem->bank));
  TRY(upload_sections(self, problem, error));
  TRY(upload_matrices(self, problem, error));
  size_t section_bytes = 2 * problem->channels * self->element_bytes;
  for (size_t i = 0; i < 2; i++)
    TRY(kit_buffer(self->kit, NULL, self->most_spans * widest.count * section_bytes, &self->states[i], error));
  return kit_buffer(self->kit, NULL, problem->count * section_bytes, &self->kept, error);
}

static levada_status run_spans(const filter *self, const iir_problem *problem, const iir_stage *stage,
                               const science_call *call, levada_memory states, size_t spans, bool writing,
                               levada_error *error) {
  size_t lanes = spans * problem->channels, abreast = 1;
  while (abreast < WARPS && abreast < problem->channels) abreast *= 2;
  double through = problem->direct;
  for (size_t k = 0; problem->bank && k < stage->count; k++) through += stage->sections[k].through;
  float narrow = (float)through;
  return KIT_LAUNCH(self->kit, "iir_spans", divide_up(lanes, WARPS), 32 * WARPS, error, {call->out_memory},
                    {call->in_memory}, {states}, {after(self, self->kept, 2 * stage->first * problem->channels)},
                    {after(self, self->sections, stage->first * TERMS)}, KIT_VALUE(int32_t, stage->count),
                    {.value = problem->doubles ? (void *)&through : &narrow, .value_bytes = self->element_bytes},
                    KIT_VALUE(int32_t, problem->channels), KIT_VALUE(int32_t, call->rows),
                    KIT_VALUE(int32_t, self->span_rows), KIT_VALUE(int32_t, lanes), KIT_VALUE(int32_t, abreast),
                    KIT_VALUE(int32_t, writing));
}

static levada_status run_stage(const filter *self, const iir_problem *problem, size_t index, const science_call *call,
                               levada_error *error) {
  iir_stage stage = iir_stage_at(problem, index);
  size_t spans = divide_up(call->rows, self->span_rows), slot = 2 * stage.count * problem->channels;
  size_t blocks = divide_up(spans * slot, THREADS), level = 0;
  TRY(KIT_LAUNCH(self->kit, "iir_seed", blocks, THREADS, error, {self->states[0]},
                 {after(self, self->kept, 2 * stage.first * problem->channels)},
                 KIT_VALUE(uint64_t, call->first_row ? slot : 0), KIT_VALUE(uint64_t, spans * slot)));
  if (spans > 1)
    TRY(run_spans(self, problem, &stage, call, after(self, self->states[0], slot), spans - 1, false, error));
  for (; level < self->levels[index] && (size_t)1 << level < spans; level++)
    TRY(KIT_LAUNCH(self->kit, "iir_carry", blocks, THREADS, error, {self->states[(level + 1) % 2]},
                   {self->states[level % 2]},
                   {after(self, self->matrices, (index * self->most_levels + level) * self->matrix_size)},
                   KIT_VALUE(uint32_t, 2 * stage.count), KIT_VALUE(uint32_t, stage.width),
                   KIT_VALUE(uint32_t, slot << level), KIT_VALUE(uint32_t, spans * slot)));
  return run_spans(self, problem, &stage, call, self->states[level % 2], spans, true, error);
}

static levada_status fire(void *state, const science_task *task, const science_call *call, levada_error *error) {
  filter *self = state;
  const iir_problem *problem = task->problem;
  science_call pass = *call;
  size_t row_bytes = problem->channels * self->element_bytes, stages = iir_stage_count(problem);
  // The input is read twice, and the output again by each later stage. That must not happen across the bus.
  bool far = levada_buffer_data(call->in_memory.buffer) || (stages > 1 && levada_buffer_data(call->out_memory.buffer));
  if (far) {
    if (!self->staged.buffer) TRY(kit_buffer(self->kit, NULL, task->step * row_bytes, &self->staged, error));
    TRY(device_copy(self->kit->device, self->staged, call->in_memory, call->rows * row_bytes, error));
    pass.in_memory = self->staged;
  }
  for (size_t i = 0; i < stages; i++, pass.in_memory = pass.out_memory) {
    pass.out_memory = far && i + 1 < stages ? self->staged : call->out_memory;
    TRY(run_stage(self, problem, i, &pass, error));
  }
  return LEVADA_OK;
}

const science_variant iir_on_accelerator = {sizeof(filter), init, fire, iir_finish};
