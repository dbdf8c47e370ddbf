// A replay buffer that holds each frame once, on every device.
//
// An environment's frames are numbered as they come: an episode's first, and then the one after each step, so the true
// last frame is always there. Frame f of environment e lies at [f % ring][e]. A slot of replay.cl names the frame that
// its step started from. As first frames take places too, the oldest slots may outlive their frames, and are then dead.

typedef struct frames_shape {
  replay_shape replay; // Its slots are frames_step.
  levada_u64 ring;
  int words, stack, weighted;
} frames_shape;

typedef struct frames_step {
  levada_u64 frame;
  levada_u32 age; // How many frames before that one belong to its episode, up to the stack.
  float action, reward, terminated;
} frames_step;

#define FRAMES_STEP_WIDTH 6
#define FRAMES_STEP_REWARD 4

typedef struct frames_env {
  levada_u64 steps, frames;
  levada_u64 age; // Of its next step.
} frames_env;

#define FRAMES_MOST_DRAWS 32 // At worst, half the slots are dead.

LEVADA_FUNCTION levada_u64 frames_place(frames_shape s, levada_u64 env, levada_u64 frame) {
  return (frame % s.ring * s.replay.envs + env) * s.words;
}

// Copies every `step`th word from `first` on, as one of `step` threads does.
LEVADA_FUNCTION void frames_copy(LEVADA_GLOBAL levada_u32 *to, LEVADA_GLOBAL const levada_u32 *from, int words,
                                 int first, int step) {
  for (int i = first; i < words; i += step) to[i] = from[i];
}

// Takes one environment's rows of `steps` tokens of transitions, and returns its new state.
LEVADA_FUNCTION frames_env frames_insert(frames_shape s, levada_u64 env, frames_env own,
                                         LEVADA_GLOBAL const levada_u32 *tokens, levada_u64 steps,
                                         LEVADA_GLOBAL frames_step *slots, LEVADA_GLOBAL levada_u32 *frames, int first,
                                         int step) {
  for (levada_u64 i = 0; i < steps; i++, own.steps++) {
    LEVADA_GLOBAL const levada_u32 *row = tokens + (i * s.replay.envs + env) * (2 * s.words + 3);
    LEVADA_GLOBAL const float *outcome = (LEVADA_GLOBAL const float *)row + s.words;
    if (own.age == 0) frames_copy(frames + frames_place(s, env, own.frames++), row, s.words, first, step);
    frames_step taken = {own.frames - 1, (levada_u32)own.age, outcome[0], outcome[1], outcome[2]};
    frames_copy(frames + frames_place(s, env, own.frames++), row + s.words + 3, s.words, first, step);
    if (first == 0) slots[(own.steps * s.replay.envs + env) % s.replay.capacity] = taken;
    own.age = taken.terminated != 0.0f ? 0 : own.age + (own.age < (levada_u64)s.stack);
  }
  return own;
}

// Whether all the frames of the slot's observation are still there.
LEVADA_FUNCTION bool frames_alive(frames_shape s, LEVADA_GLOBAL const frames_env *envs,
                                  LEVADA_GLOBAL const frames_step *slots, levada_u64 slot) {
  levada_u32 age = slots[slot].age, before = age < (levada_u32)s.stack ? age : (levada_u32)s.stack - 1;
  return envs[slot % s.replay.envs].frames - (slots[slot].frame - before) <= s.ring;
}

typedef struct frames_sample {
  levada_u64 slot;
  replay_return found;
  float weight;
} frames_sample;

// A dead slot is drawn again. One that `indices` names, under prioritised replay, also gives up its weight.
LEVADA_FUNCTION frames_sample frames_draw(frames_shape s, replay_counters counters,
                                          LEVADA_GLOBAL const frames_env *envs, LEVADA_GLOBAL const frames_step *slots,
                                          LEVADA_GLOBAL const levada_u32 *indices, levada_u64 batch,
                                          levada_u64 sample) {
  frames_sample drawn = {s.weighted ? replay_chosen(s.replay, indices, sample)
                                    : replay_draw(s.replay, counters, batch, sample),
                         {0, 0.0f, 0.0f},
                         0.0f};
  if (s.weighted && frames_alive(s, envs, slots, drawn.slot))
    drawn.weight = ((LEVADA_GLOBAL const float *)indices)[INDICES_HEADER_WORDS + s.replay.batch_size + sample];
  replay_shape again = s.replay;
  for (int draws = 1; draws <= FRAMES_MOST_DRAWS && !frames_alive(s, envs, slots, drawn.slot); draws++) {
    again.key = random_bits(s.replay.key + counters.inserted, ~(levada_u64)draws);
    drawn.slot = draws < FRAMES_MOST_DRAWS ? replay_draw(again, counters, batch, sample)
                                           : (counters.inserted - 1) % s.replay.capacity;
  }
  drawn.found =
      replay_follow(s.replay, (LEVADA_GLOBAL const float *)slots, counters.inserted % s.replay.capacity, drawn.slot);
  return drawn;
}

// Writes frame `part` of a batch's row, which has a stack of the observation's and then one of the next's. The first
// thread of the first part also writes what lies between them.
LEVADA_FUNCTION void frames_write(frames_shape s, frames_sample drawn, LEVADA_GLOBAL const frames_step *slots,
                                  LEVADA_GLOBAL const levada_u32 *frames, LEVADA_GLOBAL float *token, levada_u64 sample,
                                  int part, int first, int step) {
  int between = 3 + s.weighted, next = part >= s.stack, back = s.stack - 1 - part % s.stack;
  LEVADA_GLOBAL float *row = token + NN_HEADER_FLOATS + sample * (2 * s.stack * s.words + between);
  LEVADA_GLOBAL levada_u32 *to = (LEVADA_GLOBAL levada_u32 *)row + part * s.words + next * between;
  frames_step taken = slots[next ? drawn.found.last : drawn.slot];
  if ((levada_u32)back <= taken.age + next)
    frames_copy(to, frames + frames_place(s, drawn.slot % s.replay.envs, taken.frame + next - back), s.words, first,
                step);
  else
    for (int i = first; i < s.words; i += step) to[i] = 0;
  if (part != 0 || first != 0) return;
  row += s.stack * s.words;
  row[0] = taken.action, row[1] = drawn.found.reward, row[2] = drawn.found.terminated;
  if (s.weighted) row[3] = drawn.weight;
}

LEVADA_FUNCTION nn_header frames_header(frames_shape s, replay_counters counters,
                                        LEVADA_GLOBAL const levada_u32 *indices, levada_u64 batch) {
  return s.weighted ? *(LEVADA_GLOBAL const nn_header *)indices : replay_header(counters, batch);
}

#ifdef LEVADA_KERNEL
#define FRAMES_PARAMETERS                                                                                              \
  LEVADA_BUFFER(replay_counters, counters), LEVADA_BUFFER(frames_env, envs), LEVADA_BUFFER(frames_step, slots),        \
      LEVADA_BUFFER(levada_u32, frames), LEVADA_BUFFER(const levada_u32, inputs), LEVADA_BUFFER(float, tokens),        \
      frames_shape s, levada_u64 rows, levada_u64 batches
#define FRAMES_OPEN                                                                                                    \
  LEVADA_OPEN(replay_counters, counters);                                                                              \
  LEVADA_OPEN(frames_env, envs);                                                                                       \
  LEVADA_OPEN(frames_step, slots);                                                                                     \
  LEVADA_OPEN(levada_u32, frames);                                                                                     \
  LEVADA_OPEN(const levada_u32, inputs)

// A block for each environment. The inputs are transitions.
LEVADA_KERNEL void frames_take(FRAMES_PARAMETERS) {
  FRAMES_OPEN;
  frames_env own = frames_insert(s, LEVADA_BLOCK, envs[LEVADA_BLOCK], inputs, rows / s.replay.envs, slots, frames,
                                 LEVADA_THREAD, LEVADA_THREADS);
  LEVADA_BARRIER();
  if (LEVADA_THREAD == 0) envs[LEVADA_BLOCK] = own;
  if (LEVADA_THREAD == 0 && LEVADA_BLOCK == 0) replay_advance(counters, rows, batches);
}

// A block for each frame of each sample. The inputs are indices, if it has any.
LEVADA_KERNEL void frames_give(FRAMES_PARAMETERS) {
  FRAMES_OPEN;
  LEVADA_OPEN(float, tokens);
  int part = LEVADA_BLOCK % (2 * s.stack), row = LEVADA_BLOCK / (2 * s.stack);
  int batch = row / s.replay.batch_size, sample = row % s.replay.batch_size;
  LEVADA_GLOBAL const levada_u32 *indices = inputs + (s.weighted ? batch * indices_words(s.replay.batch_size) : 0);
  LEVADA_GLOBAL float *token = tokens + batch * s.replay.token_floats;
  frames_write(s, frames_draw(s, *counters, envs, slots, indices, batch, sample), slots, frames, token, sample, part,
               LEVADA_THREAD, LEVADA_THREADS);
  if (sample + part + LEVADA_THREAD == 0)
    *(LEVADA_GLOBAL nn_header *)token = frames_header(s, *counters, indices, batch);
}
#endif
