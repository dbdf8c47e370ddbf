// LoKDR on a team of cores.
#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "engine/run/job.h"
#include "workloads/science/lokdr/density.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
  MOST_TILES = 64,      // Each has a scratch area of its own.
  BAND_PAIRS = 1 << 23, // A run can stop only between jobs.
};

typedef struct search search;
typedef void search_job(search *self, size_t index, void *scratch);

struct search {
  lokdr_data data;
  const lokdr_kernels *kernels;
  size_t groups, bands; // The screen has a job for each group of features and band of rows.
  double *radii, *ceilings, *scores;
  double *log_densities; // [trials][samples]
  lokdr_totals *totals;
  int *trials;
  char *scratch;

  const science_call *call;
  levada_error *error;
  search_job *job;
  size_t jobs, tiles;
  atomic_bool cut_short;
};

static void *allocate(size_t count, size_t size_bytes) {
  return aligned_alloc(SIMD_MOST_BYTES, round_up(count * size_bytes, SIMD_MOST_BYTES));
}

static levada_status init(void *state, const science_task *task, const science_site *site, levada_error *error) {
  search *self = state;
  lokdr_data *data = &self->data;
  data->problem = *(const lokdr_problem *)task->problem;
  size_t samples = data->problem.samples, features = data->problem.features;
  self->kernels = SIMD_PICK(lokdr_kernels, site->isa);
  self->groups = divide_up(features, LOKDR_GROUP);
  self->bands = size_min(samples, size_max(divide_up(2 * MOST_TILES, self->groups), samples * samples / BAND_PAIRS));
  data->stride = round_up(samples, SIMD_MOST_BYTES / sizeof(double));
  bool whole =
      (data->columns = allocate((features + 1) * data->stride, sizeof(double))) &&
      (data->rough = allocate(self->groups * samples, LOKDR_GROUP * sizeof(float))) &&
      (data->base = allocate(samples * data->stride, sizeof(float))) &&
      (data->set = allocate(data->problem.select, sizeof(int))) && (self->radii = allocate(features, sizeof(double))) &&
      (self->ceilings = allocate(features, sizeof(double))) && (self->scores = allocate(features, sizeof(double))) &&
      (self->log_densities = allocate(features * samples, sizeof(double))) &&
      (self->totals = allocate(self->groups * self->bands, sizeof(lokdr_totals))) &&
      (self->trials = allocate(features, sizeof(int))) &&
      (self->scratch = allocate(MOST_TILES * samples, SIMD_MOST_BYTES));
  return whole ? LEVADA_OK : fail_memory(error, task->what);
}

static void deinit(void *state) {
  search *self = state;
  void *held[] = {self->data.columns, self->data.rough, self->data.base, self->data.set,
                  self->radii,        self->ceilings,   self->scores,    self->log_densities,
                  self->totals,       self->trials,     self->scratch};
  for (size_t i = 0; i < COUNT_OF(held); i++) free(held[i]);
}

static void run_tile(void *context, size_t tile) {
  search *self = context;
  void *scratch = self->scratch + tile * self->data.problem.samples * SIMD_MOST_BYTES;
  for (size_t i = self->jobs * tile / self->tiles; i < self->jobs * (tile + 1) / self->tiles; i++) {
    if (job_actor_halting(self->call->actor)) {
      atomic_store(&self->cut_short, true);
      return;
    }
    self->job(self, i, scratch);
  }
}

// Fails if the run is to stop, which may leave jobs undone.
static levada_status spread(search *self, size_t jobs, search_job *job) {
  self->job = job;
  self->jobs = jobs;
  self->tiles = size_min(jobs, MOST_TILES);
  levada_actor_parallel(self->call->actor, self->tiles, run_tile, self);
  if (!atomic_exchange(&self->cut_short, false)) return LEVADA_OK;
  return levada_fail(self->error, LEVADA_INTERRUPTED, "the run was interrupted");
}

static void take_column(search *self, size_t feature) {
  const lokdr_data *data = &self->data;
  const double *in = self->call->in;
  double *column = data->columns + feature * data->stride;
  for (size_t j = 0; j < data->stride; j++)
    column[j] = j < data->problem.samples ? in[j * (data->problem.features + 1) + feature] : 0;
}

static void prepare_group(search *self, size_t group, void *scratch) {
  (void)scratch;
  const lokdr_data *data = &self->data;
  size_t samples = data->problem.samples, first = group * LOKDR_GROUP;
  float *rough = data->rough + first * samples;
  memset(rough, 0, samples * LOKDR_GROUP * sizeof *rough);
  for (size_t f = first; f < size_min(first + LOKDR_GROUP, data->problem.features); f++) {
    take_column(self, f);
    const double *column = data->columns + f * data->stride;
    double low = column[0], high = low;
    for (size_t j = 0; j < samples; j++) {
      low = column[j] < low ? column[j] : low;
      high = column[j] > high ? column[j] : high;
    }
    double centre = low / 2 + high / 2;
    self->radii[f] = (high / 2 - low / 2) * data->problem.scale;
    for (size_t j = 0; j < samples; j++)
      rough[j * LOKDR_GROUP + f - first] = (float)((column[j] - centre) * data->problem.scale);
  }
}

static void fill_base(search *self, size_t row, void *scratch) { self->kernels->fill_base(&self->data, row, scratch); }

static void screen_band(search *self, size_t index, void *scratch) {
  size_t band = index % self->bands, samples = self->data.problem.samples;
  self->kernels->screen(&self->data, index / self->bands, samples * band / self->bands,
                        samples * (band + 1) / self->bands, scratch, &self->totals[index]);
}

// Leaves the least that the feature's log score can be in `scores`, and the most in `ceilings`.
static void bound_score(search *self, size_t feature, void *scratch) {
  (void)scratch;
  const lokdr_totals *totals = self->totals + feature / LOKDR_GROUP * self->bands;
  size_t lane = feature % LOKDR_GROUP;
  double logs[2];
  for (size_t kind = 0; kind < 2; kind++) {
    double least = INFINITY, sum = 0;
    for (size_t b = 0; b < self->bands; b++) least = fmin(least, totals[b].least[kind][lane]);
    for (size_t b = 0; b < self->bands; b++)
      sum += totals[b].sum[kind][lane] * exp(least - totals[b].least[kind][lane]);
    logs[kind] = log(sum) - least;
  }
  double doubt = lokdr_doubt(logs[0], logs[1], self->radii[feature], (int)self->data.problem.samples);
  bool member = lokdr_is_member(self->data.set, self->data.progress.size, (int)feature);
  self->scores[feature] = member ? -INFINITY : logs[0] - logs[1] - doubt;
  self->ceilings[feature] = member ? -INFINITY : logs[0] - logs[1] + doubt;
}

static double largest(const double *values, size_t count) {
  double most = -INFINITY;
  for (size_t i = 0; i < count; i++) most = values[i] > most ? values[i] : most;
  return most;
}

static levada_status list_trials(search *self) {
  lokdr_data *data = &self->data;
  if (data->progress.removing) {
    memcpy(self->trials, data->set, (size_t)data->progress.size * sizeof(int));
    data->progress.trials = data->progress.size;
    return LEVADA_OK;
  }
  TRY(spread(self, data->problem.samples, fill_base));
  TRY(spread(self, self->groups * self->bands, screen_band));
  TRY(spread(self, data->problem.features, bound_score));
  double assured = largest(self->scores, data->problem.features);
  data->progress.trials = 0;
  for (size_t f = 0; f < data->problem.features; f++)
    if (self->ceilings[f] >= assured) self->trials[data->progress.trials++] = (int)f;
  return LEVADA_OK;
}

static void find_density(search *self, size_t index, void *scratch) {
  size_t samples = self->data.problem.samples;
  self->log_densities[index] =
      self->kernels->log_density(&self->data, self->trials[index / samples], index % samples, scratch);
}

static void score_trial(search *self, size_t trial, void *scratch) {
  (void)scratch;
  const lokdr_data *data = &self->data;
  size_t samples = data->problem.samples;
  const double *labels = data->columns + data->problem.features * data->stride;
  const double *logs = self->log_densities + trial * samples;
  double most[2] = {-INFINITY, -INFINITY}, sum[2] = {0};
  for (size_t i = 0; i < samples; i++) most[labels[i] > 0] = fmax(most[labels[i] > 0], logs[i]);
  for (size_t i = 0; i < samples; i++) sum[labels[i] > 0] += exp(logs[i] - most[labels[i] > 0]);
  self->scores[trial] = most[0] - most[1] + log(sum[0] / sum[1]);
}

static levada_status fire(void *state, const science_task *task, const science_call *call, levada_error *error) {
  search *self = state;
  lokdr_data *data = &self->data;
  const lokdr_problem *problem = &data->problem;
  self->call = call;
  self->error = error;
  take_column(self, problem->features);
  TRY(spread(self, self->groups, prepare_group));
  TRY(lokdr_check(task, data->columns + problem->features * data->stride, self->radii, error));

  memset(call->out, 0, problem->select * (LOKDR_MEMBERS + problem->select) * sizeof(double));
  for (data->progress = (lokdr_progress){.again = 1}; data->progress.again;) {
    TRY(list_trials(self));
    size_t trials = (size_t)data->progress.trials, chosen = 0;
    TRY(spread(self, trials * problem->samples, find_density));
    TRY(spread(self, trials, score_trial));
    double best = largest(self->scores, trials);
    while (self->scores[chosen] < best - lokdr_tie(best)) chosen++;
    lokdr_advance(&data->progress, data->set, call->out, (int)problem->select, problem->floating, self->trials[chosen],
                  self->scores[chosen]);
  }
  lokdr_report(task, &data->progress);
  return LEVADA_OK;
}

const science_variant lokdr_on_cpu = {sizeof(search), init, fire, NULL, deinit};
