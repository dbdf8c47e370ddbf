// The store actor of pictures. It has the ports and the rates of the plain one, and frames.cl's buffer.
#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "engine/device/device.h"
#include "workloads/rl/agent/store.h"
#include "workloads/rl/pixels/pixels.h"

#include "workloads/rl/pixels/frames.cl"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(frames_step) == FRAMES_STEP_WIDTH * sizeof(float) &&
                   offsetof(frames_step, reward) == FRAMES_STEP_REWARD * sizeof(float),
               "replay.cl reads the slots as floats");

extern const char embedded_update_cl[], embedded_replay_cl[], embedded_frames_cl[];

enum { COUNTERS, ENVS, SLOTS, FRAMES, BUFFERS };
enum { THREADS = 256, EPISODE_STEPS = 64 }; // There is room for the first frames of episodes that long.

typedef struct frame_store {
  const rl_agent *agent;
  frames_shape shape;
  levada_buffer *buffers[BUFFERS];
  levada_program *program; // Unless on the CPU.
  levada_kernel *take, *give;
} frame_store;

static void destroy(void *state) {
  frame_store *self = state;
  if (!self) return;
  for (size_t i = 0; i < BUFFERS; i++) levada_buffer_destroy(self->buffers[i]);
  levada_program_destroy(self->program);
  free(self);
}

static uint64_t ring_of(uint64_t steps, size_t stack) { return steps + divide_up(steps, EPISODE_STEPS) + 2 * stack; }

// By the settings, and not by the capacity, which is small in a rehearsal.
static levada_status check_room(const frame_store *self, const device_info *device, levada_error *error) {
  const rl_config *config = &self->agent->config;
  uint64_t ring = ring_of(config->buffer_size / config->n_envs, (size_t)self->shape.stack);
  double bytes =
      (double)ring * (double)config->n_envs * (double)(self->shape.words * sizeof(uint32_t) + sizeof(frames_step));
  if (bytes <= (double)device->memory_bytes) return LEVADA_OK;
  return levada_fail(error, LEVADA_INVALID,
                     "buffer_size is %" PRIu64 ", whose frames need %.1f GiB, and %s has %.1f GiB of memory",
                     config->buffer_size, bytes / 0x1p30, device->id, (double)device->memory_bytes / 0x1p30);
}

static levada_status create(levada_actor *actor, void **out_state, levada_error *error) {
  frame_store *self = *out_state = calloc(1, sizeof *self);
  if (!self) return fail_memory(error, "the store actor");
  const rl_agent *agent = self->agent = levada_actor_context(actor);
  size_t envs = agent->config.n_envs, words = agent->sizes.observation,
         stack = agent->recipe.models[0].network.pictures.frames;
  self->shape = (frames_shape){rl_store_shape(agent), ring_of(agent->capacity / envs, stack), (int)words, (int)stack,
                               agent->config.prioritized_replay};
  self->shape.replay.width = FRAMES_STEP_WIDTH;
  self->shape.replay.reward = FRAMES_STEP_REWARD;
  levada_device *device = levada_actor_device(actor);
  TRY(check_room(self, device_describe(device), error));
  const size_t bytes[BUFFERS] = {sizeof(replay_counters), envs * sizeof(frames_env),
                                 agent->capacity * sizeof(frames_step),
                                 self->shape.ring * envs * words * sizeof(uint32_t)};
  for (size_t i = 0; i < BUFFERS; i++) TRY(levada_buffer_create(device, bytes[i], &self->buffers[i], error));
  if (nn_is_on_host(device)) return LEVADA_OK;
  const char *const sources[] = {embedded_random_cl, embedded_update_cl, embedded_replay_cl, embedded_frames_cl, NULL};
  TRY(levada_program_create(device, sources, &self->program, error));
  TRY(levada_program_kernel(self->program, "frames_take", &self->take, error));
  return levada_program_kernel(self->program, "frames_give", &self->give, error);
}

// The tokens of one turn.
typedef struct turn_tokens {
  nn_array transitions, indices, batches;
} turn_tokens;

static void turn_on_cpu(const frame_store *self, rl_turn each, turn_tokens tokens) {
  frames_shape s = self->shape;
  replay_counters *counters = levada_buffer_data(self->buffers[COUNTERS]);
  frames_env *envs = levada_buffer_data(self->buffers[ENVS]);
  frames_step *slots = levada_buffer_data(self->buffers[SLOTS]);
  uint32_t *frames = levada_buffer_data(self->buffers[FRAMES]);
  for (int env = 0; env < s.replay.envs; env++)
    envs[env] = frames_insert(s, env, envs[env], (const uint32_t *)tokens.transitions.data, each.rows / s.replay.envs,
                              slots, frames, 0, 1);
  replay_advance(counters, each.rows, s.weighted ? 0 : each.batches);
  for (size_t batch = 0; batch < each.batches; batch++) {
    const uint32_t *indices =
        (const uint32_t *)nn_array_after(tokens.indices, batch * indices_words(s.replay.batch_size)).data;
    float *token = tokens.batches.data + batch * s.replay.token_floats;
    nn_header header = frames_header(s, *counters, indices, batch);
    memcpy(token, &header, sizeof header);
    for (int sample = 0; sample < s.replay.batch_size; sample++) {
      frames_sample drawn = frames_draw(s, *counters, envs, slots, indices, batch, sample);
      for (int part = 0; part < 2 * s.stack; part++) frames_write(s, drawn, slots, frames, token, sample, part, 0, 1);
    }
  }
}

static levada_status queue(const frame_store *self, levada_kernel *kernel, size_t blocks, nn_array inputs,
                           nn_array batches, rl_turn each, levada_error *error) {
  const levada_argument arguments[] = {{{self->buffers[COUNTERS]}}, {{self->buffers[ENVS]}}, {{self->buffers[SLOTS]}},
                                       {{self->buffers[FRAMES]}},   {inputs.memory},         {batches.memory},
                                       RL_VALUE(self->shape),       RL_VALUE(each.rows),     RL_VALUE(each.batches)};
  return levada_kernel_launch(kernel, blocks, THREADS, arguments, COUNT_OF(arguments), error);
}

static levada_status queue_turn(const frame_store *self, rl_turn each, turn_tokens tokens, levada_error *error) {
  frames_shape s = self->shape;
  rl_turn counted = {each.rows, s.weighted ? 0 : each.batches};
  if (counted.rows || counted.batches)
    TRY(queue(self, self->take, s.replay.envs, tokens.transitions, tokens.batches, counted, error));
  return queue(self, self->give, each.batches * s.replay.batch_size * 2 * s.stack, tokens.indices, tokens.batches, each,
               error);
}

static levada_outcome fire(levada_firing *firing) {
  const frame_store *self = firing->state;
  const replay_shape *replay = &self->shape.replay;
  nn_array transitions = nn_array_of(&firing->ports[STORE_TRANSITIONS]),
           batches = nn_array_of(&firing->ports[STORE_BATCHES]);
  nn_array indices = self->shape.weighted ? nn_array_of(&firing->ports[STORE_INDICES]) : batches; // Or else unread.
  rl_turn each;
  for (size_t i = 0, turns = rl_store_turns(self->agent, firing, &each); i < turns; i++) {
    turn_tokens tokens = {nn_array_after(transitions, i * each.rows * transition_floats(&self->agent->sizes)),
                          nn_array_after(indices, self->shape.weighted ? i * indices_words(replay->batch_size) : 0),
                          nn_array_after(batches, i * replay->token_floats)};
    if (!self->program)
      turn_on_cpu(self, each, tokens);
    else if (queue_turn(self, each, tokens, firing->error) != LEVADA_OK)
      return LEVADA_ERROR;
  }
  return LEVADA_FIRED;
}

static const char *const names[BUFFERS] = {"counters", "environments", "steps", "frames"};

// The part of a buffer that is in use, which follows from the buffers before it.
static levada_status used_shape(const frame_store *self, size_t buffer, levada_shape *out_shape, levada_error *error) {
  frames_shape s = self->shape;
  size_t envs = (size_t)s.replay.envs;
  frames_env fullest = {0};
  for (size_t i = 0; buffer > ENVS && i < envs; i++) {
    frames_env env;
    TRY(levada_memory_read(&env, (levada_memory){self->buffers[ENVS], i * sizeof env}, sizeof env, error));
    if (env.frames > fullest.frames) fullest = env;
  }
  const levada_shape shapes[BUFFERS] = {
      {LEVADA_U64, 1, {sizeof(replay_counters) / sizeof(uint64_t)}},
      {LEVADA_U64, 2, {envs, sizeof(frames_env) / sizeof(uint64_t)}},
      {LEVADA_U32, 2, {size_min(fullest.steps * envs, s.replay.capacity), FRAMES_STEP_WIDTH}},
      {LEVADA_U8, 3, {size_min(fullest.frames, s.ring), envs, s.words * sizeof(uint32_t)}}};
  *out_shape = shapes[buffer];
  return LEVADA_OK;
}

static levada_status save(void *state, levada_tensors *tensors, levada_error *error) {
  const frame_store *self = state;
  for (size_t i = 0; i < BUFFERS; i++) {
    levada_shape used;
    TRY(used_shape(self, i, &used, error));
    TRY(rl_save_memory((levada_memory){self->buffers[i]}, names[i], used, tensors, error));
  }
  return LEVADA_OK;
}

// Every place is taken modulo its buffer's size, so damaged numbers reach nothing outside.
static levada_status load(void *state, const levada_tensors *tensors, levada_error *error) {
  const frame_store *self = state;
  for (size_t i = 0; i < BUFFERS; i++) {
    levada_shape used;
    TRY(used_shape(self, i, &used, error));
    TRY(rl_load_memory((levada_memory){self->buffers[i]}, names[i], used, tensors, error));
  }
  return LEVADA_OK;
}

static const levada_variant anywhere = {sizeof anywhere, fire, create, destroy, .save = save, .load = load};

const levada_actor_type rl_frame_store_type = {
    .size = sizeof rl_frame_store_type,
    .name = "frame-store",
    .summary = "Keeps each of the latest frames once, and draws batches of stacked ones uniformly.",
    .ports =
        (const levada_port[]){{"transitions", LEVADA_INPUT, .rate = {1}}, {"batches", LEVADA_OUTPUT, .rate = {1}}, {0}},
    .traits = LEVADA_STATEFUL,
    .cpu = &anywhere,
    .cuda = &anywhere,
    .opencl = &anywhere,
    .describe = rl_store_describe,
};

const levada_actor_type rl_prioritized_frame_store_type = {
    .size = sizeof rl_prioritized_frame_store_type,
    .name = "prioritized-frame-store",
    .summary = "Keeps each of the latest frames once, and stacks them for the slots that it is given.",
    .ports = (const levada_port[]){{"transitions", LEVADA_INPUT, .rate = {1}},
                                   {"batches", LEVADA_OUTPUT, .rate = {1}},
                                   {"indices", LEVADA_INPUT, .rate = {1}},
                                   {0}},
    .traits = LEVADA_STATEFUL,
    .cpu = &anywhere,
    .cuda = &anywhere,
    .opencl = &anywhere,
    .describe = rl_store_describe,
};
