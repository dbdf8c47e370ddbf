// Trains DQN on an environment of one's own: a corridor, with a prize at its right-hand end.
#include <levada/levada.h>

#include <stdio.h>

static levada_status reset(levada_env *env) {
  env->observation[0] = (float)levada_random_uniform(&env->random, -1, 0);
  return LEVADA_OK;
}

static levada_status step(levada_env *env) {
  env->observation[0] += env->choice == 1 ? 0.25F : -0.25F;
  env->terminated = env->observation[0] >= 1;
  env->reward = env->terminated ? 1 : 0;
  return LEVADA_OK;
}

int main(void) {
  levada_env_type corridor = {.size = sizeof corridor, .name = "Corridor", .reset = reset, .step = step};
  corridor.spaces = (levada_spaces){.observations = 1, .choices = 2, .time_limit = 30};
  levada_error error;
  levada_catalogue *catalogue = NULL;
  levada_settings *settings = NULL;
  levada_training *training = NULL;
  bool failed = levada_catalogue_create(&catalogue, &error) || levada_catalogue_add_env(catalogue, &corridor, &error) ||
                levada_settings_create(&settings, &error) || levada_settings_set(settings, "gamma", "0.8", &error) ||
                levada_settings_set(settings, "target_update_interval", "500", &error) ||
                levada_settings_set(settings, "seed", "1", &error) ||
                levada_training_create(catalogue, "dqn", "Corridor", settings, NULL, &training, &error) ||
                levada_training_run(training, NULL, NULL, &error);
  if (failed)
    fprintf(stderr, "%s\n", error.message);
  else
    printf("return %g\n", levada_training_result(training, "eval_return"));
  levada_training_destroy(training);
  levada_settings_destroy(settings);
  levada_catalogue_destroy(catalogue);
  return failed;
}
