// The store actor: the replay buffer. It inserts a round's transitions at the round's first firing, and draws one batch
// at each firing.
#include "engine/base/error.h"
#include "engine/base/random.h"
#include "engine/base/sizes.h"
#include "engine/device/device.h"
#include "workloads/rl/agent/agent.h"
#include "workloads/rl/trainer.h"

#include "workloads/rl/agent/replay.cl"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const char embedded_update_cl[], embedded_replay_cl[], embedded_store_cl[];

enum { TRANSITIONS, BATCHES };
enum { THREADS = 256, ONE_BLOCK_FLOATS = 4 * THREADS };

typedef struct store {
  const rl_agent *agent;
  replay_shape shape;
  levada_buffer *counters, *slots;
  levada_program *program;
  levada_kernel *insert, *sample;
  const device_info *device;
} store;

static levada_status describe(levada_actor *actor, levada_error *error) {
  const rl_agent *agent = NULL;
  TRY(rl_agent_of(actor, &agent, error));
  size_t width = transition_floats(&agent->sizes);
  levada_actor_set_shape(actor, TRANSITIONS, &(levada_shape){LEVADA_F32, 2, {agent->config.n_envs, width}});
  levada_actor_set_shape(actor, BATCHES,
                         &(levada_shape){LEVADA_F32, 1, {nn_batch_floats(agent->config.batch_size, width)}});
  levada_actor_set_rate(actor, TRANSITIONS, MODE_LEARN, (levada_rate){agent->round_steps, agent->round_updates});
  levada_actor_set_rate(actor, BATCHES, MODE_COLLECT, (levada_rate){0});
  return LEVADA_OK;
}

static void destroy(void *state) {
  store *self = state;
  if (!self) return;
  levada_buffer_destroy(self->counters);
  levada_buffer_destroy(self->slots);
  levada_program_destroy(self->program);
  free(self);
}

levada_status rl_store_check_room(const void *state, const nn_learner *learner, levada_error *error) {
  const store *self = state;
  uint64_t room = self->device->memory_bytes - (learner ? nn_learner_bytes(learner, self->device->id) : 0);
  uint64_t row_bytes = (uint64_t)self->shape.width * sizeof(float);
  if (self->shape.capacity <= room / row_bytes) return LEVADA_OK;
  return levada_fail(error, LEVADA_INVALID,
                     "buffer_size is %" PRIu64
                     ", which needs %.1f GiB, and %s has %.1f GiB of memory%s: that holds at most %" PRIu64
                     " transitions",
                     self->agent->config.buffer_size, (double)self->shape.capacity * (double)row_bytes / 0x1p30,
                     self->device->id, (double)room / 0x1p30, learner ? " beside the networks" : "", room / row_bytes);
}

static levada_status create(levada_actor *actor, void **out_state, levada_error *error) {
  store *self = *out_state = calloc(1, sizeof *self);
  if (!self) return fail_memory(error, "the store actor");
  self->agent = levada_actor_context(actor);
  const rl_config *config = &self->agent->config;
  size_t width = transition_floats(&self->agent->sizes);
  self->shape = (replay_shape){
      .key = levada_random_start(config->seed, STREAM_STORE).key,
      .capacity = size_max(config->buffer_size / config->n_envs, 1) * config->n_envs, // As SB3 rounds it.
      .token_floats = nn_batch_floats(config->batch_size, width),
      .width = (int)width,
      .batch_size = (int)config->batch_size,
  };
  levada_device *device = levada_actor_device(actor);
  self->device = device_describe(device);
  TRY(rl_store_check_room(self, NULL, error));
  TRY(levada_buffer_create(device, sizeof(replay_counters), &self->counters, error));
  return levada_buffer_create(device, self->shape.capacity * width * sizeof(float), &self->slots, error);
}

static levada_status create_on_gpu(levada_actor *actor, void **out_state, levada_error *error) {
  TRY(create(actor, out_state, error));
  store *self = *out_state;
  char defines[64];
  snprintf(defines, sizeof defines, "#define WIDTH %d\n#define BATCH_SIZE %d\n", self->shape.width,
           self->shape.batch_size);
  const char *const sources[] = {defines, embedded_random_cl, embedded_update_cl, embedded_replay_cl, embedded_store_cl,
                                 NULL};
  TRY(levada_program_create(levada_actor_device(actor), sources, &self->program, error));
  TRY(levada_program_kernel(self->program, "store_insert", &self->insert, error));
  return levada_program_kernel(self->program, "store_sample", &self->sample, error);
}

// A part of a call: insert `rows` transitions, and then draw `batches` batches.
typedef struct turn {
  uint64_t rows, batches;
} turn;

// A call is one turn, unless it spans several rounds, which it can only when a round has one update.
static size_t turns_of(const levada_firing *firing, turn *out_turn) {
  const rl_agent *agent = ((const store *)firing->state)->agent;
  size_t round_rows = agent->round_steps * agent->config.n_envs;
  if (firing->mode == MODE_COLLECT) {
    *out_turn = (turn){firing->count * agent->config.n_envs, 0};
    return 1;
  }
  if (agent->round_updates == 1) {
    *out_turn = (turn){round_rows, 1};
    return firing->count;
  }
  *out_turn = (turn){firing->index % agent->round_updates == 0 ? round_rows : 0, firing->count};
  return 1;
}

static void insert_on_cpu(const store *self, uint64_t inserted, const float *rows, size_t count) {
  float *slots = levada_buffer_data(self->slots);
  size_t width = (size_t)self->shape.width;
  for (size_t slot = inserted % self->shape.capacity; count > 0; slot = 0) {
    size_t run = size_min(count, self->shape.capacity - slot);
    memcpy(slots + slot * width, rows, run * width * sizeof *rows);
    rows += run * width;
    count -= run;
  }
}

static void sample_on_cpu(const store *self, replay_counters counters, size_t batch, float *token) {
  enum { AHEAD = 32 }; // Rows that are asked of memory before the first is copied.
  const float *slots = levada_buffer_data(self->slots);
  size_t width = (size_t)self->shape.width, batch_size = (size_t)self->shape.batch_size;
  nn_header header = replay_header(counters, batch);
  memcpy(token, &header, sizeof header);
  for (size_t first = 0; first < batch_size; first += AHEAD) {
    const float *rows[AHEAD];
    size_t count = size_min(AHEAD, batch_size - first);
    for (size_t i = 0; i < count; i++) {
      rows[i] = slots + replay_draw(self->shape, counters, batch, first + i) * width;
      __builtin_prefetch(rows[i]);
      __builtin_prefetch(rows[i] + width - 1);
    }
    for (size_t i = 0; i < count; i++)
      memcpy(token + NN_HEADER_FLOATS + (first + i) * width, rows[i], width * sizeof *token);
  }
}

static levada_outcome fire_on_cpu(levada_firing *firing) {
  const store *self = firing->state;
  replay_counters *counters = levada_buffer_data(self->counters);
  turn each;
  for (size_t i = 0, turns = turns_of(firing, &each); i < turns; i++) {
    if (each.rows)
      insert_on_cpu(self, counters->inserted,
                    (const float *)firing->ports[TRANSITIONS].data + i * each.rows * (size_t)self->shape.width,
                    each.rows);
    replay_advance(counters, each.rows, each.batches);
    for (size_t batch = 0; batch < each.batches; batch++)
      sample_on_cpu(self, *counters, batch,
                    (float *)firing->ports[BATCHES].data + (i + batch) * self->shape.token_floats);
  }
  return LEVADA_FIRED;
}

static size_t most_blocks(const store *self) { return 32 * self->device->units; }

#define VALUE(variable)                                                                                                \
  { .value = &(variable), .value_bytes = sizeof(variable) }

static levada_status queue_insert(const store *self, levada_memory from, uint64_t rows, turn counted, size_t blocks,
                                  levada_error *error) {
  const levada_argument arguments[] = {{{self->counters}},    {{self->slots}}, {from},
                                       VALUE(self->shape),    VALUE(rows),     VALUE(counted.rows),
                                       VALUE(counted.batches)};
  return levada_kernel_launch(self->insert, blocks, THREADS, arguments, COUNT_OF(arguments), error);
}

static levada_status queue_turn(const levada_firing *firing, size_t index, turn each) {
  const store *self = firing->state;
  size_t floats = each.rows * (size_t)self->shape.width;
  levada_memory from =
      floats ? floats_after(firing->ports[TRANSITIONS].memory, index * floats) : (levada_memory){self->slots};
  bool large = floats > ONE_BLOCK_FLOATS;
  if (large)
    TRY(queue_insert(self, from, each.rows, each, size_min(divide_up(floats, THREADS), most_blocks(self)),
                     firing->error));
  TRY(queue_insert(self, from, large ? 0 : each.rows, each, 1, firing->error));
  if (each.batches == 0) return LEVADA_OK;
  const levada_argument arguments[] = {{{self->counters}},
                                       {{self->slots}},
                                       {floats_after(firing->ports[BATCHES].memory, index * self->shape.token_floats)},
                                       VALUE(self->shape),
                                       VALUE(each.batches)};
  size_t blocks = size_min(divide_up(each.batches * self->shape.token_floats, THREADS), most_blocks(self));
  return levada_kernel_launch(self->sample, blocks, THREADS, arguments, COUNT_OF(arguments), firing->error);
}

static levada_outcome fire_on_gpu(levada_firing *firing) {
  turn each;
  for (size_t i = 0, turns = turns_of(firing, &each); i < turns; i++)
    if (queue_turn(firing, i, each) != LEVADA_OK) return LEVADA_ERROR;
  return LEVADA_FIRED;
}

static const levada_shape counters_shape = {LEVADA_U64, 1, {sizeof(replay_counters) / sizeof(uint64_t)}};

// The slots that are filled now.
static levada_status filled_shape(const store *self, levada_shape *out_shape, levada_error *error) {
  replay_counters counters;
  TRY(levada_memory_read(&counters, (levada_memory){self->counters}, sizeof counters, error));
  *out_shape =
      (levada_shape){LEVADA_F32, 2, {size_min(counters.inserted, self->shape.capacity), (size_t)self->shape.width}};
  return LEVADA_OK;
}

static levada_status save(void *state, levada_tensors *tensors, levada_error *error) {
  const store *self = state;
  levada_shape filled;
  TRY(rl_save_memory((levada_memory){self->counters}, "counters", counters_shape, tensors, error));
  TRY(filled_shape(self, &filled, error));
  return rl_save_memory((levada_memory){self->slots}, "transitions", filled, tensors, error);
}

static levada_status load(void *state, const levada_tensors *tensors, levada_error *error) {
  const store *self = state;
  levada_shape filled;
  TRY(rl_load_memory((levada_memory){self->counters}, "counters", counters_shape, tensors, error));
  TRY(filled_shape(self, &filled, error));
  return rl_load_memory((levada_memory){self->slots}, "transitions", filled, tensors, error);
}

static const levada_variant cpu = {sizeof cpu, fire_on_cpu, create, destroy, .save = save, .load = load};
static const levada_variant gpu = {sizeof gpu, fire_on_gpu, create_on_gpu, destroy, .save = save, .load = load};

const levada_actor_type rl_store_type = {
    .size = sizeof rl_store_type,
    .name = "store",
    .summary = "Keeps the latest transitions, and draws batches from them uniformly.",
    .ports =
        (const levada_port[]){{"transitions", LEVADA_INPUT, .rate = {1}}, {"batches", LEVADA_OUTPUT, .rate = {1}}, {0}},
    .traits = LEVADA_STATEFUL,
    .cpu = &cpu,
    .cuda = &gpu,
    .opencl = &gpu,
    .describe = describe,
};
