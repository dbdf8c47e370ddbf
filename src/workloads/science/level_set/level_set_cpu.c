#include "engine/base/error.h"
#include "workloads/science/label/forest.h"
#include "workloads/science/level_set/front.h"
#include "workloads/science/level_set/level_set.h"

#include <stdlib.h>

// The closed form uses them all, and the rounds those up to SPARE. Each flood's result replaces its starting pixels.
enum { WITHIN, BEYOND, REGION, SPARE, STRAYS = SPARE, GROWN, SHRUNK, PLANES };

// A round visits only the slabs of rows in or beside which the last round moved something.
enum { SLAB_LEAST_WORDS = 256, TILE_SLABS = 16, ROUNDS_BETWEEN_CHECKS = 64 };

typedef struct segmenter {
  const level_problem *problem;
  const band_code *packer;
  const front_code *code;
  forest growing, shrinking; // The first one's strips also divide the packing and the painting.
  size_t stride, words;
  uint64_t *memory, *planes[PLANES];
  size_t slab_words, slabs, awake_count;
  uint32_t *awake, *next_awake;
  bool *moved;     // For each of `awake`.
  uint32_t rounds; // The most that any range took.

  const level_range *range;
  const char *in;
  uint8_t *out;
} segmenter;

static levada_status init(void *state, const science_task *task, const science_site *site, levada_error *error) {
  segmenter *self = state;
  const level_problem *problem = self->problem = task->problem;
  self->packer = SIMD_PICK(band_code, site->isa);
  self->code = SIMD_PICK(front_code, site->isa);
  TRY(forest_init(&self->growing, 1, problem->height, problem->width, false, site->isa, error));
  if (!problem->evolves)
    TRY(forest_init(&self->shrinking, 1, problem->height, problem->width, false, site->isa, error));
  self->stride = bit_row_words(problem->width);
  self->words = problem->height * self->stride;
  self->slab_words = (SLAB_LEAST_WORDS / self->stride + 1) * self->stride;
  self->slabs = (self->words + self->slab_words - 1) / self->slab_words;
  size_t margin = self->stride + 1, planes = problem->evolves ? SPARE + 1 : PLANES;
  self->memory = calloc(planes * (self->words + margin) + margin, sizeof *self->memory);
  self->awake = calloc(self->slabs, sizeof *self->awake);
  self->next_awake = calloc(self->slabs, sizeof *self->next_awake);
  self->moved = calloc(self->slabs, sizeof *self->moved);
  if (!self->memory || !self->awake || !self->next_awake || !self->moved)
    return fail_memory(error, "the bits of an image");
  for (size_t i = 0; i < planes; i++) self->planes[i] = self->memory + i * (self->words + margin) + margin;
  return LEVADA_OK;
}

static void deinit(void *state) {
  segmenter *self = state;
  forest_deinit(&self->growing);
  forest_deinit(&self->shrinking);
  free(self->memory);
  free(self->awake);
  free(self->next_awake);
  free(self->moved);
}

static front_place place_of(const segmenter *self, size_t word) {
  return (front_place){self->planes[WITHIN] + word, self->planes[BEYOND] + word, self->planes[REGION] + word,
                       self->stride};
}

static void pack_strip(void *context, size_t index) {
  segmenter *self = context;
  const forest_strip *strip = self->growing.strips + index;
  const band *values = &self->range->values, *seeds = &self->range->seeds;
  size_t width = self->problem->width, pixel = strip->first_row * width, word = strip->first_row * self->stride;
  uint64_t *within = self->planes[WITHIN] + word, *beyond = self->planes[BEYOND] + word;
  self->packer->pack(values, self->in + pixel * values->element_bytes, width, strip->rows, within);
  self->packer->pack(seeds, (const char *)self->problem->seeds.data + pixel * seeds->element_bytes, width, strip->rows,
                     self->planes[REGION] + word);
  for (size_t i = 0, words = strip->rows * self->stride; i < words; i++) beyond[i] = ~within[i];
  for (size_t y = 1; y <= strip->rows; y++) beyond[y * self->stride - 1] &= (UINT64_C(1) << width % 64) - 1;
}

static void paint_strip(void *context, size_t index) {
  segmenter *self = context;
  const forest_strip *strip = self->growing.strips + index;
  size_t width = self->problem->width;
  for (size_t y = strip->first_row; y < strip->first_row + strip->rows; y++)
    self->code->paint(place_of(self, y * self->stride), width, self->problem->states, self->out + y * width);
}

static void link_strip(void *context, size_t index) {
  segmenter *self = context;
  uint64_t *const *planes = self->planes;
  forest_strip *strip = self->growing.strips + index;
  size_t word = strip->first_row * self->stride;
  self->code->split(place_of(self, word), strip->rows * self->stride, planes[STRAYS] + word, planes[GROWN] + word,
                    planes[SHRUNK] + word);
  self->growing.code->link(&self->growing, strip, planes[WITHIN], planes[GROWN]);
  self->shrinking.code->link(&self->shrinking, self->shrinking.strips + index, planes[STRAYS], planes[SHRUNK]);
}

static void flood_strip(void *context, size_t index) {
  segmenter *self = context;
  uint64_t *const *planes = self->planes;
  const forest_strip *strip = self->growing.strips + index;
  self->growing.code->choose(&self->growing, strip, planes[WITHIN], planes[GROWN]);
  self->shrinking.code->choose(&self->shrinking, self->shrinking.strips + index, planes[STRAYS], planes[SHRUNK]);
  for (size_t i = strip->first_row * self->stride, end = i + strip->rows * self->stride; i < end; i++)
    planes[REGION][i] = planes[GROWN][i] | (planes[STRAYS][i] & ~planes[SHRUNK][i]);
}

static void settle(segmenter *self, levada_actor *actor) {
  levada_actor_parallel(actor, self->growing.frame_strips, link_strip, self);
  forest_number(&self->growing, actor, 1, self->planes[WITHIN]);
  forest_number(&self->shrinking, actor, 1, self->planes[STRAYS]);
  levada_actor_parallel(actor, self->growing.frame_strips, flood_strip, self);
}

static void step_slabs(void *context, size_t tile) {
  segmenter *self = context;
  for (size_t i = tile * TILE_SLABS; i < (tile + 1) * TILE_SLABS && i < self->awake_count; i++) {
    size_t word = self->awake[i] * self->slab_words, left = self->words - word;
    self->moved[i] = self->code->step(place_of(self, word), left < self->slab_words ? left : self->slab_words,
                                      self->planes[SPARE] + word);
  }
}

// A slab that sleeps did not change in the last round, so it is the same in both planes.
static void step_front(segmenter *self, levada_actor *actor) {
  levada_actor_parallel(actor, (self->awake_count + TILE_SLABS - 1) / TILE_SLABS, step_slabs, self);
  uint64_t *region = self->planes[SPARE];
  self->planes[SPARE] = self->planes[REGION];
  self->planes[REGION] = region;
  uint32_t *awake = self->next_awake, slab = 0;
  size_t count = 0;
  for (size_t i = 0; i < self->awake_count; i++) {
    if (!self->moved[i]) continue;
    if (slab + 1 < self->awake[i]) slab = self->awake[i] - 1;
    while (slab <= self->awake[i] + 1 && slab < self->slabs) awake[count++] = slab++;
  }
  self->next_awake = self->awake;
  self->awake = awake;
  self->awake_count = count;
}

static levada_status evolve(segmenter *self, const science_call *call, levada_error *error) {
  for (size_t i = 0; i < self->slabs; i++) self->awake[i] = (uint32_t)i;
  self->awake_count = self->slabs;
  for (uint32_t round = 1; round <= self->problem->rounds; round++) {
    step_front(self, call->actor);
    if (!self->awake_count) break;
    if (round > self->rounds) self->rounds = round;
    if (round % ROUNDS_BETWEEN_CHECKS == 0) TRY(science_go_on(call, error));
  }
  return LEVADA_OK;
}

static levada_status fire(void *state, const science_task *task, const science_call *call, levada_error *error) {
  segmenter *self = state;
  const level_problem *problem = task->problem;
  self->rounds = 0;
  self->in = call->in;
  for (size_t i = 0; i < problem->count; i++) {
    TRY(science_go_on(call, error));
    self->range = problem->ranges + i;
    self->out = (uint8_t *)call->out + i * problem->height * problem->width;
    levada_actor_parallel(call->actor, self->growing.frame_strips, pack_strip, self);
    if (problem->evolves)
      TRY(evolve(self, call, error));
    else
      settle(self, call->actor);
    levada_actor_parallel(call->actor, self->growing.frame_strips, paint_strip, self);
  }
  return LEVADA_OK;
}

static levada_status finish(void *state, const science_task *task, levada_error *error) {
  (void)error;
  const segmenter *self = state;
  if (self->problem->evolves) science_count(task, "rounds", self->rounds);
  return LEVADA_OK;
}

const science_variant level_set_on_cpu = {sizeof(segmenter), init, fire, finish, deinit};
