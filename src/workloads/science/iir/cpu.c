// `iir` on the CPU: a token is filtered in rounds, each small enough to be in the cache for its second pass.
#include "workloads/science/iir/lanes.h"

#include <stdlib.h>

// A span is no power of two, so that the lanes of a bundle fall into different sets of the cache.
enum { ROUND_LANES = 1024, SPAN_ROWS = 17 * 64 };

typedef struct filter {
  const iir_lanes *lanes;
  size_t most_spans;
  void *states;
  double *kept;     // For each stage, [channels][2 count].
  double *matrices; // For each stage, a span's transition.
  bool lasting[IIR_MOST_SECTIONS / IIR_MOST_CHAINED];
} filter;

static double *matrix_of(const filter *self, const iir_stage *stage) {
  return self->matrices + stage->first * 4 * IIR_MOST_CHAINED;
}

static levada_status init(void *state, const science_task *task, const science_site *site, levada_error *error) {
  filter *self = state;
  const iir_problem *problem = task->problem;
  if (!task->items) return LEVADA_OK;
  self->lanes = problem->doubles ? SIMD_PICK(iir_double_lanes, site->isa) : SIMD_PICK(iir_float_lanes, site->isa);
  self->most_spans = problem->channels < ROUND_LANES ? ROUND_LANES / problem->channels : 1;
  iir_stage widest = iir_stage_at(problem, 0);
  size_t lanes = self->most_spans * problem->channels + self->lanes->bundle_lanes;
  self->states = calloc(lanes * 2 * widest.count, problem->doubles ? sizeof(double) : sizeof(float));
  self->kept = calloc(problem->channels * 2 * problem->count, sizeof *self->kept);
  self->matrices = calloc(2 * problem->count * widest.width, sizeof *self->matrices);
  if (!self->states || !self->kept || !self->matrices)
    return levada_fail(error, LEVADA_NO_MEMORY, "no room for %s", task->what);
  for (size_t i = 0; i < iir_stage_count(problem) && task->step / SPAN_ROWS > 1; i++) {
    iir_stage stage = iir_stage_at(problem, i);
    self->lasting[i] = iir_transition(problem, &stage, SPAN_ROWS, matrix_of(self, &stage));
  }
  return LEVADA_OK;
}

static void run_round(const filter *self, levada_actor *actor, iir_round round) {
  const iir_problem *problem = round.problem;
  const iir_lanes *lanes = self->lanes;
  size_t bundles = (round.spans * problem->channels + lanes->bundle_lanes - 1) / lanes->bundle_lanes;
  for (size_t i = 0; i < iir_stage_count(problem); i++, round.in = round.out) {
    round.stage = iir_stage_at(problem, i);
    double *kept = self->kept + 2 * round.stage.first * problem->channels;
    iir_round from_rest = round;
    from_rest.out = NULL;
    if (round.spans > 1) levada_actor_parallel(actor, bundles, lanes->run, &from_rest);
    lanes->carry(&round, round.spans > 1 && self->lasting[i] ? matrix_of(self, &round.stage) : NULL, kept);
    levada_actor_parallel(actor, bundles, lanes->run, &round);
    lanes->keep(&round, kept);
  }
}

static levada_status fire(void *state, const science_task *task, const science_call *call, levada_error *error) {
  filter *self = state;
  const iir_problem *problem = task->problem;
  size_t row_bytes = problem->channels * (problem->doubles ? sizeof(double) : sizeof(float));
  if (call->first_row == 0) memset(self->kept, 0, problem->channels * 2 * problem->count * sizeof *self->kept);
  for (size_t row = 0; row < call->rows;) {
    TRY(science_go_on(call, error));
    size_t left = call->rows - row, spans = left / SPAN_ROWS;
    iir_round round = {.problem = problem,
                       .in = (const char *)call->in + row * row_bytes,
                       .out = (char *)call->out + row * row_bytes,
                       .spans = spans > self->most_spans ? self->most_spans : spans + !spans,
                       .span_rows = spans ? SPAN_ROWS : left,
                       .states = self->states};
    run_round(self, call->actor, round);
    row += round.spans * round.span_rows;
  }
  return LEVADA_OK;
}

static void deinit(void *state) {
  filter *self = state;
  free(self->states);
  free(self->kept);
  free(self->matrices);
}

const science_variant iir_on_cpu = {sizeof(filter), init, fire, NULL, deinit};
