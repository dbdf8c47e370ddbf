// An environment of random observations and awkward spaces, which can record each observation with the action taken.
#include <levada/levada.h>

#include <stdio.h>

enum { OBSERVATIONS = 5, ACTIONS = 4 };

static const double centres[OBSERVATIONS] = {0, 1e5, -3, 0.5, 7}, spreads[OBSERVATIONS] = {1, 2, 40, 1e-3, 0};

typedef struct recorded {
  FILE *record;
  bool wild; // Otherwise every float is standard normal.
} recorded;

static levada_status create(levada_env *env, const levada_settings *settings, levada_spaces *spaces) {
  recorded *self = env->state;
  const char *path = levada_settings_get(settings, "record");
  self->record = *path ? fopen(path, "w") : NULL;
  self->wild = *levada_settings_get(settings, "wild");
  return levada_settings_integer(settings, "first", INT64_MIN, INT64_MAX, &spaces->first_choice, env->error);
}

static void destroy(levada_env *env) {
  const recorded *self = env->state;
  if (self->record) fclose(self->record);
}

static levada_status observe(levada_env *env) {
  const recorded *self = env->state;
  for (size_t i = 0; i < OBSERVATIONS; i++) {
    double normal = levada_random_normal(&env->random);
    env->observation[i] = (float)(self->wild ? centres[i] + spreads[i] * normal : normal);
  }
  return LEVADA_OK;
}

// A line has the observation and then the action.
static levada_status step(levada_env *env) {
  FILE *record = ((const recorded *)env->state)->record;
  for (size_t i = 0; record && i < OBSERVATIONS; i++) fprintf(record, "%.9g ", env->observation[i]);
  for (size_t i = 0; record && env->action && i < ACTIONS; i++) fprintf(record, "%.9g ", env->action[i]);
  if (record) fprintf(record, env->action ? "\n" : "%lld\n", (long long)env->choice);
  env->reward = levada_random_normal(&env->random);
  return observe(env);
}

static const levada_env_type type = {
    .size = sizeof type,
    .name = "Recorded */ /* ?\?/ \"é\" \\",
    .settings = (const levada_setting[]){{"record", "", "A file"},
                                         {"wild", "", "Anything, for floats of very different sizes"},
                                         {"first", "-7", "The first choice"},
                                         {0}},
    .spaces = {OBSERVATIONS, 4, .actions = ACTIONS, (const float[]){-1, 2, -300, 4}, (const float[]){3, 7, -0.1F, 4},
               .time_limit = 300},
    .state_bytes = sizeof(recorded),
    .reset = observe,
    .step = step,
    .create = create,
    .destroy = destroy,
};

levada_status levada_module_register(levada_catalogue *catalogue, levada_error *error) {
  return levada_catalogue_add_env(catalogue, &type, error);
}
