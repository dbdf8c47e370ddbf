// A user's module: an environment that misbehaves on request, under a name that needs escaping, and an actor.
#include <levada/levada.h>

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct faulty {
  char *fault;
  int64_t steps, fault_step;
} faulty;

static const levada_setting settings[] = {
    {"fault", "none", "observation, reward, error, interrupt, terminate or hangup"},
    {"at", "1", "the step at which one copy fails"},
    {"copy", "0", "the index of that copy"},
    {0},
};

static levada_status create(levada_env *env, const levada_settings *given, levada_spaces *spaces) {
  (void)spaces;
  faulty *state = env->state;
  int64_t copy = 0;
  if (levada_settings_integer(given, "at", 1, INT64_MAX, &state->fault_step, env->error) ||
      levada_settings_integer(given, "copy", 0, INT64_MAX, &copy, env->error))
    return LEVADA_INVALID;
  state->fault = strdup((size_t)copy == env->index ? levada_settings_get(given, "fault") : "none");
  return state->fault ? LEVADA_OK : levada_fail(env->error, LEVADA_NO_MEMORY, "out of memory");
}

static void destroy(levada_env *env) { free(((faulty *)env->state)->fault); }

static levada_status reset(levada_env *env) {
  for (size_t i = 0; i < 3; i++) env->observation[i] = (float)levada_random_normal(&env->random);
  return LEVADA_OK;
}

// The reward is the number of the step, so that a test can work out every return.
static levada_status step_with(levada_env *env, const char *planned) {
  faulty *state = env->state;
  reset(env);
  env->reward = (double)++state->steps;
  const char *fault = state->steps == state->fault_step ? planned : "none";
  if (strcmp(fault, "observation") == 0) env->observation[2] = NAN;
  if (strcmp(fault, "reward") == 0) env->reward = INFINITY;
  if (strcmp(fault, "interrupt") == 0) raise(SIGINT);
  if (strcmp(fault, "terminate") == 0) raise(SIGTERM);
  if (strcmp(fault, "hangup") == 0) raise(SIGHUP);
  if (strcmp(fault, "error") == 0) return levada_fail(env->error, LEVADA_FAILED, "the simulator lost its licence");
  return LEVADA_OK;
}

static levada_status step(levada_env *env) { return step_with(env, ((faulty *)env->state)->fault); }

// The same with a state of plain data. The fault is not part of that, so a resumed run may be rid of it.
static char plain_fault[32];

static levada_status create_plain(levada_env *env, const levada_settings *given, levada_spaces *spaces) {
  (void)spaces;
  snprintf(plain_fault, sizeof plain_fault, "%s", levada_settings_get(given, "fault"));
  return levada_settings_integer(given, "at", 1, INT64_MAX, &((faulty *)env->state)->fault_step, env->error);
}

static levada_status step_plain(levada_env *env) { return step_with(env, plain_fault); }

static const float low[] = {0, -3}, high[] = {1, 7};

static const levada_env_type faulty_type = {
    .size = sizeof(levada_env_type),
    .name = "lab/<Faulty> & \"co\": é",
    .settings = settings,
    .spaces = {.observations = 3, .choices = 2, .actions = 2, .low = low, .high = high, .time_limit = 5},
    .state_bytes = sizeof(faulty),
    .reset = reset,
    .step = step,
    .create = create,
    .destroy = destroy,
};

static levada_outcome discard(levada_firing *firing) {
  (void)firing;
  return LEVADA_FIRED;
}

static const levada_port ports[] = {{"in", LEVADA_INPUT, {LEVADA_I32}, {1}}, {0}};
static const levada_variant on_cpu = {.size = sizeof(levada_variant), .fire = discard};
static const levada_actor_type drain_type = {sizeof(levada_actor_type), "drain", "Drops tokens", ports, .cpu = &on_cpu};

levada_status levada_module_register(levada_catalogue *catalogue, levada_error *error) {
  static levada_env_type plain_type;
  plain_type = faulty_type;
  plain_type.name = "Plain-v0";
  plain_type.create = create_plain;
  plain_type.step = step_plain;
  plain_type.destroy = NULL;
  levada_status status = levada_catalogue_add_env(catalogue, &plain_type, error);
  if (status == LEVADA_OK) status = levada_catalogue_add_env(catalogue, &faulty_type, error);
  return status == LEVADA_OK ? levada_catalogue_add_actor(catalogue, &drain_type, error) : status;
}
