// Trains on recorded pictures, and keeps what passes between the actors: probe_frames FOLDER DEVICE KEY=VALUE...
//
// The environments have the settings of Catch-v0. FOLDER holds `weights`, for the learner, and `script-N` for each
// environment: a frame for each reset, and for each step a byte (1 if it terminates, 2 if it is cut off) and a frame.
// The probe writes the tokens of `batches` and `actions`, and as `greedy` the saved policy's actions in
// the first environment. DEVICE is that of act and store.
#include "engine/base/error.h"
#include "engine/base/tensors.h"
#include "engine/graph/catalogue.h"
#include "workloads/rl/agent/agent.h"
#include "workloads/rl/env_pool.h"
#include "workloads/rl/envs/envs.h"
#include "workloads/rl/policy.h"
#include "workloads/rl/settings/setup.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BATCHES, ACTIONS, GREEDY, FILES, OBSERVATIONS = GREEDY };

static struct {
  const char *folder;
  levada_catalogue *catalogue;
  levada_settings *settings, *options;
  rl_setup setup;
  rl_env_pool *pool;
  rl_agent agent;
  levada_graph *graph;
  levada_job *job;
  levada_tensors *weights, *state;
  rl_policy *policy;
  FILE *files[FILES];
} probe;

static const char *path_of(const char *name) {
  static char path[4096];
  snprintf(path, sizeof path, "%s/%s", probe.folder, name);
  return path;
}

static levada_status open_script(levada_env *env, const levada_settings *settings, levada_spaces *spaces) {
  TRY(rl_catch.create(env, settings, spaces));
  char name[32];
  snprintf(name, sizeof name, "script-%zu", env->index);
  *(FILE **)env->state = fopen(path_of(name), "rbe");
  return *(FILE **)env->state ? LEVADA_OK : levada_fail(env->error, LEVADA_INVALID, "cannot read %s", name);
}

static void close_script(levada_env *env) {
  if (*(FILE **)env->state) fclose(*(FILE **)env->state);
}

static levada_status read_frame(levada_env *env) {
  if (fread(env->pixels, rl_picture_bytes(env->picture), 1, *(FILE **)env->state) == 1) return LEVADA_OK;
  return levada_fail(env->error, LEVADA_FAILED, "the script has ended");
}

static levada_status read_step(levada_env *env) {
  int ending = fgetc(*(FILE **)env->state);
  env->terminated = ending & 1;
  env->truncated = ending & 2;
  TRY(read_frame(env));
  env->reward = env->pixels[0];
  return LEVADA_OK;
}

static size_t token_floats(size_t port) {
  const rl_agent *agent = &probe.agent;
  if (port == BATCHES) return nn_batch_floats(agent->config.batch_size, agent->recipe.batch_width);
  return agent->config.n_envs * (port == ACTIONS ? 1 : observation_floats(&agent->sizes));
}

static size_t port_of(const levada_actor *actor) {
  return (size_t)((FILE **)levada_actor_context(actor) - probe.files);
}

static levada_status describe(levada_actor *actor, levada_error *error) {
  (void)error;
  size_t port = port_of(actor), envs = probe.agent.config.n_envs;
  if (port == BATCHES)
    rl_describe_each_update(actor, 0, LEVADA_F32, token_floats(port));
  else
    levada_actor_set_shape(actor, 0, &(levada_shape){LEVADA_F32, 2, {envs, token_floats(port) / envs}});
  return LEVADA_OK;
}

static levada_outcome keep(levada_firing *firing) {
  size_t port = port_of(firing->actor);
  const float *tokens = firing->ports[0].data;
  if (port != OBSERVATIONS) fwrite(tokens, sizeof(float), firing->count * token_floats(port), probe.files[port]);
  for (size_t i = 0; port == OBSERVATIONS && i < firing->count; i++) {
    float action = -1;
    rl_policy_act(probe.policy, tokens + i * token_floats(port), &action);
    fwrite(&action, sizeof action, 1, probe.files[GREEDY]);
  }
  return LEVADA_FIRED;
}

static const levada_actor_type keeper_type = {
    .size = sizeof keeper_type,
    .name = "keeper",
    .summary = "Writes what it makes of its tokens to a file.",
    .ports = (const levada_port[]){{"tokens", LEVADA_INPUT, .rate = {1}}, {0}},
    .traits = LEVADA_STATEFUL | LEVADA_SIDE_EFFECTS,
    .cpu = &(const levada_variant){sizeof(levada_variant), keep},
    .describe = describe,
};

static levada_status build_graph(levada_error *error) {
  static const char *const keepers[FILES][3] = {{"batches", "batches.tokens", "store.batches"},
                                                {"actions", "actions.tokens", "act.actions"},
                                                {"greedy", "greedy.tokens", "env.observations"}};
  TRY(rl_env_pool_create(probe.setup.env, probe.setup.env_settings, &probe.setup.config, STREAM_ENV, &probe.pool,
                         error));
  rl_agent_init(&probe.agent, &probe.setup.config, &probe.pool->sizes);
  TRY(rl_graph_create(&probe.agent, rl_env_pool_actor(probe.pool), &probe.graph, error));
  for (size_t i = 0; i < FILES; i++) {
    probe.files[i] = fopen(path_of(keepers[i][0]), "wbe");
    if (!probe.files[i]) return levada_fail(error, LEVADA_INVALID, "cannot write %s", keepers[i][0]);
    TRY(levada_graph_add(probe.graph, keepers[i][0], &keeper_type, NULL, &probe.files[i], error));
    TRY(levada_graph_connect(probe.graph, keepers[i][2], keepers[i][1], error));
  }
  return LEVADA_OK;
}

static levada_status load_weights(levada_error *error) {
  TRY(levada_tensors_read(path_of("weights"), &probe.weights, error));
  TRY(rl_policy_create(&probe.setup.config, &probe.pool->sizes, probe.weights, &probe.policy, error));
  TRY(levada_tensors_create(&probe.state, error));
  TRY(levada_job_save(probe.job, "learn", probe.state, error));
  const tensor *item = NULL;
  for (size_t i = 0; (item = tensors_at(probe.weights, i)); i++)
    memcpy(tensors_find(probe.state, item->name)->data, item->data, item->size_bytes);
  return levada_job_load(probe.job, "learn", probe.state, error);
}

static levada_status run(int count, char **arguments, levada_error *error) {
  static levada_env_type script;
  script = rl_catch;
  script.create = open_script, script.destroy = close_script, script.reset = read_frame, script.step = read_step;
  script.independent = false;
  TRY(catalogue_create_empty(&probe.catalogue, error));
  TRY(levada_catalogue_add_env(probe.catalogue, &script, error));
  TRY(levada_settings_create(&probe.settings, error));
  for (int i = 1; i < count; i++) {
    const char *key = strsep(&arguments[i], "=");
    TRY(levada_settings_set(probe.settings, key, arguments[i], error));
  }
  TRY(rl_setup_init(&probe.setup, probe.catalogue, "dqn", script.name, "none", probe.settings, error));
  TRY(build_graph(error));
  TRY(levada_settings_create(&probe.options, error));
  TRY(levada_settings_set(probe.options, "threads", "1", error));
  TRY(levada_settings_set(probe.options, "place.act", arguments[0], error));
  TRY(levada_settings_set(probe.options, "place.store", arguments[0], error));
  TRY(levada_job_create(probe.graph, probe.options, &probe.job, error));
  TRY(load_weights(error));
  const rl_config *config = &probe.setup.config;
  return levada_job_run(probe.job, MODE_LEARN, config->n_timesteps / config->n_envs / config->train_freq, error);
}

int main(int count, char **arguments) {
  if (count < 3) return 2;
  probe.folder = arguments[1];
  levada_error error;
  levada_status status = run(count - 2, arguments + 2, &error);
  if (status != LEVADA_OK) fprintf(stderr, "%s\n", error.message);
  levada_job_destroy(probe.job);
  levada_graph_destroy(probe.graph);
  rl_env_pool_destroy(probe.pool);
  rl_policy_destroy(probe.policy);
  for (size_t i = 0; i < FILES; i++)
    if (probe.files[i]) fclose(probe.files[i]);
  return status != LEVADA_OK;
}
