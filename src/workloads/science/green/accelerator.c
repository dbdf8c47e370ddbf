// Gives a device the plan in the precision that it will use, and launches the kernel of green.cl.
#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "engine/base/text.h"
#include "workloads/science/green/green.h"
#include "workloads/science/kit.h"

#include <stdlib.h>

extern const char embedded_green_numbers_cl[], embedded_green_types_cl[], embedded_faddeeva_cl[], embedded_ewald_cl[],
    embedded_green_cl[];

enum { THREADS = 128 };

typedef struct summer {
  science_kit *kit;
  green_plan plan;
  bool doubles, single;
  levada_memory cell, space, sources, orders, faults;
} summer;

static levada_status upload(science_kit *kit, const void *doubles, size_t size_bytes, bool narrow,
                            levada_memory *out_memory, levada_error *error) {
  if (!narrow) return kit_buffer(kit, doubles, size_bytes, out_memory, error);
  float *floats = malloc(size_bytes / 2);
  if (!floats) return fail_memory(error, "the terms of the Ewald sums");
  for (size_t i = 0; i < size_bytes / sizeof(double); i++) floats[i] = (float)((const double *)doubles)[i];
  levada_status status = kit_buffer(kit, floats, size_bytes / 2, out_memory, error);
  free(floats);
  return status;
}

// The series is compiled in, so that its loop unrolls into products with constants.
static levada_status build(summer *self, levada_error *error) {
  const faddeeva_series *series = &self->plan.series;
  const char *suffix = self->single ? "f" : "";
  text numbers = {0};
  text_append(&numbers, "{%d, %a%s, {", series->count, series->scale, suffix);
  for (int i = 0; i < series->count; i++) text_append(&numbers, "%a%s, ", series->terms[i], suffix);
  const char *sources[] = {embedded_green_numbers_cl, embedded_green_types_cl, embedded_faddeeva_cl,
                           embedded_ewald_cl,         embedded_green_cl,       NULL};
  levada_status status = numbers.failed
                             ? fail_memory(error, "a program's source")
                             : kit_build(self->kit, sources, error, "%s#define THREADS %d\n#define GREEN_SERIES %s}}\n",
                                         self->single ? "#define GREEN_SINGLE 1\n" : "", THREADS, numbers.data);
  text_deinit(&numbers);
  return status;
}

static levada_status init(void *state, const science_task *task, const science_site *site, levada_error *error) {
  summer *self = state;
  science_kit *kit = self->kit = site->kit;
  const green_plan *plan = &self->plan;
  self->doubles = device_describe(kit->device)->doubles;
  self->single = !self->doubles || device_uses(kit->device, FEATURE_FAST_MATH);
  TRY(green_plan_init(&self->plan, task->problem, self->single, error));
  TRY(build(self, error));
  TRY(upload(kit, &plan->cell, sizeof plan->cell, !self->doubles, &self->cell, error));
  TRY(upload(kit, &plan->space, sizeof plan->space, self->single, &self->space, error));
  TRY(upload(kit, plan->sources, plan->source_count * sizeof(green_source), self->single, &self->sources, error));
  TRY(upload(kit, plan->orders, size_max(plan->order_count, 1) * sizeof(green_order), self->single, &self->orders,
             error));
  return kit_buffer(kit, NULL, (1 + task->step) * sizeof(uint32_t), &self->faults, error);
}

static levada_status fire(void *state, const science_task *task, const science_call *call, levada_error *error) {
  summer *self = state;
  return KIT_LAUNCH(self->kit, "green", divide_up(call->rows, THREADS), THREADS, error, {call->in_memory},
                    {call->out_memory}, KIT_VALUE(int, call->rows), {self->cell}, {self->space}, {self->sources},
                    KIT_VALUE(int, self->plan.source_count), {self->orders}, KIT_VALUE(int, self->plan.order_count),
                    {self->faults}, KIT_VALUE(uint32_t, 1 + call->first_row / task->step));
}

static levada_status name_first_fault(const summer *self, const science_task *task, levada_error *error) {
  uint32_t *tokens = malloc(task->step * sizeof *tokens);
  if (!tokens) return fail_memory(error, "a list of rows");
  levada_status status =
      levada_memory_read(tokens, memory_after(self->faults, sizeof *tokens), task->step * sizeof *tokens, error);
  size_t row = SIZE_MAX;
  for (size_t i = 0; status == LEVADA_OK && i < task->step; i++)
    if (tokens[i]) row = size_min(row, (tokens[i] - 1) * task->step + i);
  free(tokens);
  TRY(status);
  return green_fail_on_source(task, row, error);
}

static levada_status finish(void *state, const science_task *task, levada_error *error) {
  summer *self = state;
  uint32_t faulty;
  TRY(levada_memory_read(&faulty, self->faults, sizeof faulty, error));
  if (faulty) return name_first_fault(self, task, error);
  if (!self->doubles)
    science_warn(task, "%s has no double precision, so periodic-green ran in float32, with errors of about 1e-5",
                 device_describe(self->kit->device)->id);
  green_plan_report(&self->plan, task, self->single);
  return LEVADA_OK;
}

static void deinit(void *state) { green_plan_deinit(&((summer *)state)->plan); }

const science_variant green_on_accelerator = {sizeof(summer), init, fire, finish, deinit};
