#include "workloads/rl/gym/workers.h"

#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "workloads/rl/gym/crew.h"
#include "workloads/rl/gym/description.h"
#include "workloads/rl/gym/screen.h"

#include <string.h>
#include <sys/mman.h>

struct rl_workers {
  gym_crew crew;
  gym_description description;
  uint8_t *memory;
  size_t memory_bytes;
  size_t first; // The index of its first copy.
};

// A copy's state: the parts of its slot (link.h).
typedef struct slot {
  gym_order *order;
  const gym_outcome *outcome;
  const uint8_t *next_frame, *first_frame;
  gym_screen *screen; // Null unless it is Atari's.
} slot;

static size_t outcome_offset(const gym_description *description) {
  return sizeof(gym_order) + round_up(description->spaces.actions * sizeof(float), GYM_LINE);
}

static size_t slot_offset(const rl_workers *workers, size_t index) {
  const gym_description *description = &workers->description;
  size_t slot_bytes =
      outcome_offset(description) + sizeof(gym_outcome) + 2 * round_up(description->frame_bytes, GYM_LINE);
  return workers->crew.count * sizeof(gym_control) + index * slot_bytes;
}

levada_status rl_workers_create(rl_gym *gym, const levada_settings *arguments, const rl_config *config,
                                rl_workers **out_workers, levada_error *error) {
  rl_workers *workers = *out_workers = calloc(1, sizeof *workers);
  if (!workers) return fail_memory(error, gym->type.name);
  workers->first = config->first_env;
  TRY(gym_crew_init(&workers->crew, gym, arguments, config, error));
  json_t *mail = gym_process_read_mail(&workers->crew.process);
  levada_error cause;
  levada_status status = gym_description_init(&workers->description, mail, &cause);
  json_decref(mail);
  if (status != LEVADA_OK) return levada_fail(error, status, "%s: %s", gym->type.name, cause.message);
  TRY(rl_gym_match_spaces(gym, workers->description.words, error));
  workers->memory_bytes = slot_offset(workers, config->n_envs);
  void *memory = mmap(NULL, workers->memory_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, workers->crew.process.shared, 0);
  if (memory == MAP_FAILED) return fail_memory(error, gym->type.name);
  workers->memory = memory;
  return LEVADA_OK;
}

void rl_workers_destroy(rl_workers *workers) {
  if (!workers) return;
  gym_crew_deinit(&workers->crew);
  gym_description_deinit(&workers->description);
  if (workers->memory) munmap(workers->memory, workers->memory_bytes);
  free(workers);
}

void rl_workers_give_layout(rl_workers *workers, rl_layout *layout) {
  if (!workers->description.layout.parts) return;
  rl_layout_deinit(layout);
  *layout = workers->description.layout;
  workers->description.layout = (rl_layout){0};
}

static void command_after_last(const levada_env *env, int32_t command) {
  rl_workers *workers = env->context;
  if (env->index - workers->first + 1 == workers->crew.copies) gym_crew_command(&workers->crew, command);
}

void rl_workers_order_reset(levada_env *env) {
  ((slot *)env->state)->order->seed = (int64_t)levada_random_uniform(&env->random, 0, 0x1p31);
  command_after_last(env, GYM_RESET);
}

void rl_workers_order_step(const levada_env *env) {
  const rl_workers *workers = env->context;
  gym_order *order = ((slot *)env->state)->order;
  order->choice = env->choice;
  if (env->action) memcpy(order + 1, env->action, workers->description.spaces.actions * sizeof(float));
  command_after_last(env, GYM_STEP);
}

void rl_workers_score(const levada_env *env, double *reward, uint64_t *steps) {
  const slot *own = env->state;
  if (!own->screen) return;
  *reward = own->outcome->game_reward;
  *steps = (uint64_t)own->outcome->game_steps;
}

static levada_status create(levada_env *env, const levada_settings *settings, levada_spaces *spaces) {
  (void)settings;
  const rl_workers *workers = env->context;
  const gym_description *description = &workers->description;
  *spaces = description->spaces;
  env->picture = description->picture;
  uint8_t *start = workers->memory + slot_offset(workers, env->index - workers->first),
          *outcome = start + outcome_offset(description);
  slot *own = env->state;
  *own = (slot){(gym_order *)start, (gym_outcome *)outcome, outcome + sizeof(gym_outcome)};
  own->first_frame = own->next_frame + round_up(description->frame_bytes, GYM_LINE);
  if (!description->screen[0]) return LEVADA_OK;
  own->screen = gym_screen_create(description->screen[0], description->screen[1], env->picture.width);
  return own->screen ? LEVADA_OK : fail_memory(env->error, "a screen");
}

static void destroy(levada_env *env) { gym_screen_destroy(((slot *)env->state)->screen); }

static levada_status collect(levada_env *env, const uint8_t *frame) {
  rl_workers *workers = env->context;
  const slot *own = env->state;
  TRY(gym_crew_await(&workers->crew, env->index - workers->first, env->error));
  if (own->screen)
    gym_screen_shrink(own->screen, frame, env->pixels);
  else
    memcpy(env->observation, frame, workers->description.frame_bytes);
  return LEVADA_OK;
}

static levada_status reset(levada_env *env) {
  env->random.position++; // So that a run does not get the same seed from each of its checkpoints.
  return collect(env, ((slot *)env->state)->first_frame);
}

static levada_status step(levada_env *env) {
  const slot *own = env->state;
  TRY(collect(env, own->next_frame));
  env->reward = own->outcome->reward;
  env->terminated = own->outcome->ending > 0;
  env->truncated = own->outcome->ending < 0;
  return LEVADA_OK;
}

const levada_env_type rl_workers_type = {.size = sizeof(levada_env_type),
                                         .state_bytes = sizeof(slot),
                                         .reset = reset,
                                         .step = step,
                                         .create = create,
                                         .destroy = destroy};
