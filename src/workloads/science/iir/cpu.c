// `iir` on the CPU. A token is filtered in rounds, so that what a first pass reads is in the cache for the second.
#include "workloads/science/iir/lanes.h"

#include <stdlib.h>

// A span is no power of two, so that the lanes of a bundle fall into different sets of the cache.
enum { ROUND_LANES = 1024, SPAN_ROWS = 17 * 64 };

// If a filter soon forgets, only the end of a span need be run from rest, and so longer spans cost less.
enum { LEAST_MEMORY = 128, MOST_MEMORY = 4096, MEMORIES_IN_SPAN = 5, LEAST_LONG_LANES = 256 };

typedef struct filter {
  const iir_lanes *lanes;
  size_t most_spans;
  size_t memory_rows; // After so many, nothing is left of a state. 0 if that is unknown.
  void *states;
  double *kept;     // For each stage, [channels][2 count].
  double *matrices; // For each stage, a span's transition.
  bool lasting[IIR_MOST_SECTIONS / IIR_MOST_CHAINED];
} filter;

static double *matrix_of(const filter *self, const iir_stage *stage) {
  return self->matrices + stage->first * 4 * IIR_MOST_CHAINED;
}

// Uses the matrices as scratch.
static size_t find_memory(const filter *self, const iir_problem *problem) {
  size_t rows = LEAST_MEMORY;
  for (size_t i = 0; i < iir_stage_count(problem); i++) {
    iir_stage stage = iir_stage_at(problem, i);
    if (iir_transition(problem, &stage, MOST_MEMORY, self->matrices)) return 0;
    while (rows <= MOST_MEMORY && iir_transition(problem, &stage, rows, self->matrices)) rows += (rows / 256 + 1) * 64;
  }
  return rows <= MOST_MEMORY ? rows : 0;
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
  if (task->step * problem->channels >= (size_t)LEAST_LONG_LANES * SPAN_ROWS)
    self->memory_rows = find_memory(self, problem);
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
    bool forgets = self->memory_rows && self->memory_rows <= round.span_rows;
    if (forgets) from_rest.skipped_rows = round.span_rows - self->memory_rows;
    if (round.spans > 1) levada_actor_parallel(actor, bundles, lanes->run, &from_rest);
    lanes->carry(&round, round.spans > 1 && !forgets && self->lasting[i] ? matrix_of(self, &round.stage) : NULL, kept);
    levada_actor_parallel(actor, bundles, lanes->run, &round);
    lanes->keep(&round, kept);
  }
}

static size_t choose_span(const filter *self, size_t channels, size_t left) {
  size_t rows = MEMORIES_IN_SPAN * self->memory_rows | 64;
  if (rows > SPAN_ROWS && left / rows * channels >= LEAST_LONG_LANES) return rows;
  return left < SPAN_ROWS ? left : SPAN_ROWS;
}

static levada_status fire(void *state, const science_task *task, const science_call *call, levada_error *error) {
  filter *self = state;
  const iir_problem *problem = task->problem;
  size_t row_bytes = problem->channels * (problem->doubles ? sizeof(double) : sizeof(float));
  if (call->first_row == 0) memset(self->kept, 0, problem->channels * 2 * problem->count * sizeof *self->kept);
  for (size_t row = 0; row < call->rows;) {
    TRY(science_go_on(call, error));
    size_t left = call->rows - row, span_rows = choose_span(self, problem->channels, left), spans = left / span_rows;
    iir_round round = {.problem = problem,
                       .in = (const char *)call->in + row * row_bytes,
                       .out = (char *)call->out + row * row_bytes,
                       .spans = spans > self->most_spans ? self->most_spans : spans,
                       .span_rows = span_rows,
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

const science_variant iir_on_cpu = {sizeof(filter), init, fire, iir_finish, deinit};
