// Feeds recorded batches to the learn actor: probe_updates FOLDER KEY=VALUE...
//
// FOLDER holds `batches` (whole tokens) and each weight tensor as NAME.in; the results are written as NAME.out, and
// under prioritised replay the samples' errors as `errors`. Files are raw, so that this also builds for another
// architecture with no library but C's.
#include "engine/base/error.h"
#include "engine/base/file.h"
#include "engine/base/tensors.h"
#include "engine/device/cpu/cpu.h"
#include "engine/device/device.h"
#include "engine/plan/plan.h"
#include "engine/run/job.h"
#include "workloads/nn/cpu/workspace.h"
#include "workloads/rl/agent/agent.h"
#include "workloads/rl/own/own.h"
#include "workloads/rl/trainer.h"

#include <stdlib.h>
#include <string.h>

static struct {
  const char *folder;
  levada_settings *settings, *options;
  rl_agent agent;
  char *batches;
  size_t batch_bytes, token_floats, fed;
  FILE *errors;
  levada_graph *graph;
  levada_job *job;
  levada_tensors *before, *after;
} probe;

static double number(const char *key) {
  const char *value = levada_settings_get(probe.settings, key);
  return value ? strtod(value, NULL) : 0;
}

static rl_layers layers(const char *key) {
  rl_layers result = {0};
  char *next = NULL;
  for (const char *at = levada_settings_get(probe.settings, key); at && *at; at = next + (*next == ','))
    result.widths[result.count++] = strtoul(at, &next, 10);
  return result;
}

// The variables MODULE and ALGORITHM, if they are set, name a user's algorithm.
static levada_status adopt_own(rl_config *config, const rl_sizes *sizes, levada_error *error) {
  static levada_catalogue *catalogue;
  const char *module = getenv("MODULE"), *name = getenv("ALGORITHM");
  if (!module || !name) return LEVADA_OK;
  TRY(levada_catalogue_create(&catalogue, error));
  TRY(levada_catalogue_load(catalogue, module, error));
  const levada_algorithm *algorithm = rl_own_find(catalogue, name, &(text_match){name});
  TRY(rl_own_create(algorithm, &config->own, error));
  for (const levada_setting *row = algorithm->settings; row && row->name; row++)
    TRY(rl_own_set(config->own, row->name, &(literal){.word = (char *)levada_settings_get(probe.settings, row->name)},
                   error));
  return rl_own_describe(config, sizes, error);
}

static levada_status configure(levada_error *error) {
  rl_sizes sizes = {(size_t)number("observation"), (size_t)number("action"), (size_t)number("choices")};
  sizes.picture = (levada_picture){(size_t)number("channels"), (size_t)number("height"), (size_t)number("width")};
  sizes.observation += (rl_picture_bytes(sizes.picture) + 3) / 4;
  rl_config config = {
      .algorithm = sizes.choices                 ? RL_DQN
                   : number("sac") != 0          ? RL_SAC
                   : number("policy_delay") != 0 ? RL_TD3
                                                 : RL_DDPG,
      .seed = (uint64_t)number("seed"),
      .n_timesteps = (uint64_t)number("falls_until"),
      .n_envs = 1,
      .batch_size = (size_t)number("batch_size"),
      .train_freq = 1,
      .gradient_steps = 1,
      .learning_rate = number("learning_rate"),
      .learning_rate_falls = number("falls_until") > 0,
      .gamma = number("gamma"),
      .tau = number("tau"),
      .policy_layers = layers("policy_layers"),
      .critic_layers = layers("critic_layers"),
      .cnn = sizes.picture.channels != 0,
      .features_dim = (size_t)number("features_dim"),
      .frame_stack = (size_t)number("frame_stack"),
      .tanh = number("tanh") != 0,
      .precision = (nn_precision)number("precision"),
      .target_update_interval = (uint64_t)number("target_update_interval"),
      .max_grad_norm = number("max_grad_norm"),
      .prioritized_replay = number("prioritized_replay") != 0,
      .double_q = number("double_q") != 0,
      .dueling = number("dueling") != 0,
      .n_critics = (size_t)number("n_critics"),
      .policy_delay = (uint64_t)number("policy_delay"),
      .target_policy_noise = number("target_policy_noise"),
      .target_noise_clip = number("target_noise_clip"),
      .ent_coef = number("ent_coef"),
      .ent_coef_learned = number("ent_coef_learned") != 0,
      .target_entropy = number("target_entropy"),
      .sde = {number("use_sde") != 0, .expln = number("use_expln") != 0, .clip_mean = number("clip_mean")},
  };
  TRY(adopt_own(&config, &sizes, error));
  rl_agent_init(&probe.agent, &config, &sizes);
  probe.token_floats = nn_batch_floats(config.batch_size, probe.agent.recipe.batch_width);
  return LEVADA_OK;
}

static levada_status describe(levada_actor *actor, levada_error *error) {
  (void)error;
  levada_actor_set_shape(actor, 0, &(levada_shape){LEVADA_F32, 1, {probe.agent.recipe.models[0].network.floats}});
  levada_actor_set_shape(actor, 1, &(levada_shape){LEVADA_F32, 1, {probe.token_floats}});
  levada_actor_set_rate(actor, 0, MODE_COLLECT, (levada_rate){0});
  levada_actor_set_rate(actor, 1, MODE_COLLECT, (levada_rate){0});
  return LEVADA_OK;
}

static levada_outcome feed(levada_firing *firing) {
  size_t bytes = firing->count * probe.token_floats * sizeof(float);
  memcpy(firing->ports[1].data, probe.batches + probe.fed, bytes);
  probe.fed += bytes;
  return LEVADA_FIRED;
}

static const levada_actor_type feed_type = {
    .size = sizeof feed_type,
    .name = "feed",
    .summary = "Gives one recorded batch for each set of weights.",
    .ports =
        (const levada_port[]){{"weights", LEVADA_INPUT, .rate = {1}}, {"batches", LEVADA_OUTPUT, .rate = {1}}, {0}},
    .traits = LEVADA_STATEFUL,
    .cpu = &(const levada_variant){sizeof(levada_variant), feed},
    .describe = describe,
};

static levada_status describe_keeper(levada_actor *actor, levada_error *error) {
  (void)error;
  rl_describe_each_update(actor, 0, LEVADA_F32, probe.agent.config.batch_size);
  return LEVADA_OK;
}

static levada_outcome keep(levada_firing *firing) {
  fwrite(firing->ports[0].data, sizeof(float), firing->count * probe.agent.config.batch_size, probe.errors);
  return LEVADA_FIRED;
}

static const levada_actor_type keeper_type = {
    .size = sizeof keeper_type,
    .name = "keeper",
    .summary = "Writes the errors to their file.",
    .ports = (const levada_port[]){{"errors", LEVADA_INPUT, .rate = {1}}, {0}},
    .traits = LEVADA_STATEFUL | LEVADA_SIDE_EFFECTS,
    .cpu = &(const levada_variant){sizeof(levada_variant), keep},
    .describe = describe_keeper,
};

static levada_status add_keeper(levada_error *error) {
  char path[4096];
  snprintf(path, sizeof path, "%s/errors", probe.folder);
  probe.errors = fopen(path, "wbe");
  if (!probe.errors) return levada_fail(error, LEVADA_INVALID, "cannot write %s", path);
  TRY(levada_graph_add(probe.graph, "keeper", &keeper_type, NULL, NULL, error));
  return levada_graph_connect(probe.graph, "learn.errors", "keeper.errors", error);
}

static levada_status create_as_h100(levada_actor *actor, void **out_state, levada_error *error) {
  device_info *info = (device_info *)device_describe(levada_actor_device(actor));
  info->clusters = true;
  info->units = 132;
  info->block_threads = 1024;
  info->shared_bytes = 48 << 10;
  info->extended_shared_bytes = 227 << 10;
  return rl_learn_type.opencl->create(actor, out_state, error);
}

// With `h100`, an OpenCL device is taken for one. The learner then fails, once LEVADA_DUMP_KERNELS has got its kernels.
static const levada_actor_type *learn_type(void) {
  static levada_actor_type type;
  static levada_variant variant;
  type = probe.agent.config.prioritized_replay ? rl_prioritized_learn_type : rl_learn_type;
  variant = *type.opencl;
  if (number("h100") != 0) variant.create = create_as_h100;
  type.opencl = &variant;
  return &type;
}

static levada_status start(levada_error *error) {
  TRY(levada_graph_create(MODE_COUNT, &probe.graph, error));
  TRY(levada_graph_add(probe.graph, "feed", &feed_type, NULL, NULL, error));
  TRY(levada_graph_add(probe.graph, "learn", learn_type(), NULL, &probe.agent, error));
  if (probe.agent.config.prioritized_replay) TRY(add_keeper(error));
  TRY(levada_graph_connect(probe.graph, "feed.batches", "learn.batches", error));
  TRY(levada_graph_connect(probe.graph, "learn.weights", "feed.weights", error));
  TRY(levada_graph_prime(probe.graph, "learn.weights", NULL, 1, error));
  TRY(levada_settings_create(&probe.options, error));
  TRY(levada_settings_set(probe.options, "device", levada_settings_get(probe.settings, "device"), error));
  // Not through the planner, which needs Jansson.
  plan placed;
  TRY(job_check_graph(probe.graph, error));
  TRY(plan_init(&placed, probe.graph, probe.options, cpu_cores(), error));
  return job_create_planned(probe.graph, &placed, NULL, &probe.job, error);
}

// Saves the learner into `*tensors`, and then reads its weights from their files or writes them there.
static levada_status exchange(levada_tensors **tensors, bool reading, levada_error *error) {
  TRY(levada_tensors_create(tensors, error));
  TRY(levada_job_save(probe.job, "learn", *tensors, error));
  const tensor *item = NULL;
  for (size_t i = 0; (item = tensors_at(*tensors, i)); i++) {
    if (strstr(item->name, NN_OPTIMIZER_PREFIX)) continue;
    char path[4096], *data = NULL;
    size_t size = 0;
    snprintf(path, sizeof path, "%s/%s.%s", probe.folder, item->name, reading ? "in" : "out");
    TRY(reading ? file_read(path, item->size_bytes, &data, &size, error)
                : file_write(path, item->data, item->size_bytes, error));
    if (data) memcpy(item->data, data, size);
    free(data);
  }
  return reading ? levada_job_load(probe.job, "learn", *tensors, error) : LEVADA_OK;
}

// An actor's pass leaves actions in the lanes past the batch's end, where the next update's critics find them.
static void spoil_idle_actions(const nn_learner *learner) {
  const cpu_workspace *work = learner->state;
  float *actions = cpu_place(work, cpu_tile(work, work->tiles - 1), nn_field_start(learner->recipe, 1));
  for (size_t lane = (learner->recipe->batch_size - 1) % work->kernels->tile + 1; lane < work->kernels->tile; lane++)
    actions[lane] = lane % 2 ? 50 : -50;
}

// With `reloads`, a learner on the CPU loses after each update what a checkpoint leaves out: which units were dormant,
// and what idle lanes held.
static levada_status learn(size_t updates, levada_error *error) {
  if (number("reloads") == 0) return levada_job_run(probe.job, MODE_LEARN, updates, error);
  levada_status status = LEVADA_OK;
  for (size_t i = 0; i < updates && status == LEVADA_OK; i++) {
    levada_tensors *state = NULL;
    TRY(levada_job_run(probe.job, MODE_LEARN, 1, error));
    TRY(levada_tensors_create(&state, error));
    status = levada_job_save(probe.job, "learn", state, error);
    if (status == LEVADA_OK) status = levada_job_load(probe.job, "learn", state, error);
    levada_tensors_destroy(state);
    spoil_idle_actions(rl_learn_learner(job_actor_state(probe.job, "learn")));
  }
  return status;
}

// The units that the CPU's next update would screen, and those that were steady in the latest one's first tile.
static void print_shortcuts(const nn_learner *learner) {
  if (learner->backend != &nn_cpu_backend) return;
  const cpu_workspace *work = learner->state;
  size_t dormant = 0, steady = 0;
  for (const cpu_model *model = work->models; model < work->models + learner->recipe->model_count; model++) {
    for (size_t l = 0; l < NN_MAX_LAYERS; l++) dormant += model->dormant[NN_WEIGHTS][l].units.count;
    if (model->plan.steady) steady += nn_tile_steady(&model->plan, cpu_tile(work, 0)).count;
  }
  printf("\"dormant\": %zu, \"steady\": %zu, ", dormant, steady);
}

static levada_status run(int count, char **arguments, levada_error *error) {
  TRY(levada_settings_create(&probe.settings, error));
  for (int i = 0; i < count; i++) {
    const char *key = strsep(&arguments[i], "=");
    TRY(levada_settings_set(probe.settings, key, arguments[i], error));
  }
  TRY(configure(error));
  char path[4096];
  snprintf(path, sizeof path, "%s/batches", probe.folder);
  TRY(file_read(path, (size_t)1 << 30, &probe.batches, &probe.batch_bytes, error));
  TRY(start(error));
  TRY(exchange(&probe.before, true, error));
  levada_status status = learn(probe.batch_bytes / sizeof(float) / probe.token_floats, error);
  TRY(exchange(&probe.after, false, error));
  nn_status counters;
  const nn_kernels *kernels = NULL;
  nn_learner *learner = rl_learn_learner(job_actor_state(probe.job, "learn"));
  TRY(nn_learner_status(learner, &counters, error));
  TRY(nn_kernels_choose(&kernels, error));
  printf("{");
  print_shortcuts(learner);
  printf("\"losses\": [");
  for (size_t i = 0; i < NN_MAX_LOSSES; i++) printf("%s%.9g", i ? ", " : "", nn_loss_sum(&counters, i));
  printf("], \"micro_kernel\": [%zu, %zu]}\n", kernels->rows, kernels->tile);
  return status;
}

int main(int count, char **arguments) {
  if (count < 3) return 2;
  probe.folder = arguments[1];
  levada_error error;
  levada_status status = run(count - 2, arguments + 2, &error);
  if (status != LEVADA_OK) fprintf(stderr, "%s\n", error.message);
  levada_job_destroy(probe.job);
  levada_graph_destroy(probe.graph);
  if (probe.errors) fclose(probe.errors);
  return status != LEVADA_OK;
}
