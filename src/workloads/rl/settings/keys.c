#include "workloads/rl/settings/keys.h"

#include "engine/base/error.h"
#include "engine/base/settings.h"
#include "workloads/rl/gym/gym.h"
#include "workloads/rl/normalize/setting.h"
#include "workloads/rl/own/own.h"
#include "workloads/rl/settings/row.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(size_t) == sizeof(uint64_t), "whole-number fields are all copied as 64 bits");

#define MOST_COUNT (0x1p53 - 1) // Whole numbers up to here are exact as doubles, and so in JSON.
#define MOST_RATE 1e30          // Adam's first step is ten times the rate, and must leave the weights finite.

enum { DQN = 1 << RL_DQN, DDPG = 1 << RL_DDPG, TD3 = 1 << RL_TD3, SAC = 1 << RL_SAC };
enum { CONTINUOUS = DDPG | TD3 | SAC, ALL = DQN | CONTINUOUS };

rl_config rl_keys_defaults(rl_algorithm algorithm) {
  bool dqn = algorithm == RL_DQN, sac = algorithm == RL_SAC;
  rl_layers layers = dqn ? (rl_layers){2, {64, 64}} : sac ? (rl_layers){2, {256, 256}} : (rl_layers){2, {400, 300}};
  return (rl_config){.algorithm = algorithm,
                     .n_timesteps = 100000,
                     .learning_starts = 100,
                     .buffer_size = 1000000,
                     .n_envs = 1,
                     .batch_size = dqn ? 32 : 256,
                     .train_freq = dqn ? 4 : 1,
                     .gradient_steps = 1,
                     .n_steps = 1,
                     .learning_rate = dqn   ? 1e-4
                                      : sac ? 3e-4
                                            : 1e-3,
                     .gamma = 0.99,
                     .tau = dqn ? 1 : 0.005,
                     .policy_layers = layers,
                     .critic_layers = layers,
                     .eval_episodes = RL_EVAL_EPISODES,
                     .n_eval_episodes = 5,
                     .checkpoints = true,
                     .prioritized_replay_alpha = 0.6,
                     .prioritized_replay_beta0 = 0.4,
                     .prioritized_replay_eps = 1e-6,
                     .target_update_interval = sac ? 1 : 10000,
                     .exploration_fraction = 0.1,
                     .exploration_initial_eps = 1,
                     .exploration_final_eps = 0.05,
                     .max_grad_norm = 10,
                     .noise_std = 0.1,
                     .n_critics = sac || algorithm == RL_TD3 ? 2 : 1,
                     .policy_delay = 2,
                     .target_policy_noise = 0.2,
                     .target_noise_clip = 0.5,
                     .ent_coef = 1,
                     .ent_coef_learned = true,
                     .target_entropy = NAN,
                     .sde = {.sample_freq = -1, .log_std_init = -3, .clip_mean = 2}};
}

levada_status rl_keys_refuse(const char *key, const literal *value, const char *reason, levada_error *error) {
  text found = {0};
  literal_format(value, &found);
  levada_fail(error, LEVADA_INVALID, "%s is '%.200s': %s", key, found.data ? found.data : "", reason);
  text_deinit(&found);
  return LEVADA_INVALID;
}

bool key_to_number(const char *word, double *out_number) {
  char plain[100];
  size_t length = 0;
  for (; *word && length + 1 < sizeof plain; word++)
    if (*word != '_' || length == 0) plain[length++] = *word;
  plain[length] = '\0';
  return !*word && text_to_number(plain, out_number);
}

static bool to_whole(const literal *value, double least, double most, int64_t *out_whole) {
  double number = 0;
  if (!value || !key_to_number(value->word, &number) || number != floor(number) || number < least || number > most)
    return false;
  *out_whole = (int64_t)number;
  return true;
}

static levada_status read_whole(rl_setup *setup, const key_row *row, const literal *value, levada_error *error) {
  int64_t whole = 0;
  if (to_whole(value, row->least, row->most, &whole)) {
    memcpy((char *)&setup->config + row->offset, &whole, sizeof whole);
    return LEVADA_OK;
  }
  char reason[100];
  snprintf(reason, sizeof reason, "expected a whole number from %.0f to %.0f", row->least, row->most);
  return rl_keys_refuse(row->name, value, reason, error);
}

static void write_whole(const rl_config *config, const key_row *row, text *out) {
  int64_t whole = 0;
  memcpy(&whole, (const char *)config + row->offset, sizeof whole);
  text_append(out, "%" PRId64, whole);
}

// For a whole number whose field holds 0 when there is none.
static levada_status read_optional(rl_setup *setup, const key_row *row, const literal *value, levada_error *error) {
  if (!literal_is(value, "none")) return read_whole(setup, row, value, error);
  memset((char *)&setup->config + row->offset, 0, sizeof(uint64_t));
  return LEVADA_OK;
}

static void write_optional(const rl_config *config, const key_row *row, text *out) {
  uint64_t whole = 0;
  memcpy(&whole, (const char *)config + row->offset, sizeof whole);
  if (whole)
    write_whole(config, row, out);
  else
    text_append(out, "null");
}

static void write_frames(const rl_config *config, const key_row *row, text *out) {
  (void)row;
  text_append(out, "%zu", config->frame_stack ? config->frame_stack : 1);
}

static levada_status read_flag(rl_setup *setup, const key_row *row, const literal *value, levada_error *error) {
  if (!literal_is(value, "true|false")) return rl_keys_refuse(row->name, value, "expected true or false", error);
  *(bool *)((char *)&setup->config + row->offset) = literal_is(value, "true");
  return LEVADA_OK;
}

static void write_flag(const rl_config *config, const key_row *row, text *out) {
  text_append(out, *(const bool *)((const char *)config + row->offset) ? "true" : "false");
}

// The zoo cuts the step count to an integer.
static levada_status read_steps(rl_setup *setup, const key_row *row, const literal *value, levada_error *error) {
  double number = 0;
  if (!key_to_number(value->word, &number) || number < row->least || number > row->most)
    return read_whole(setup, row, value, error);
  setup->config.n_timesteps = (uint64_t)number;
  return LEVADA_OK;
}

static levada_status read_number(rl_setup *setup, const key_row *row, const literal *value, levada_error *error) {
  double number = 0;
  if (key_to_number(value->word, &number) && number >= row->least && number <= row->most) {
    memcpy((char *)&setup->config + row->offset, &number, sizeof number);
    return LEVADA_OK;
  }
  char reason[100];
  snprintf(reason, sizeof reason, "expected a number from %g to %g", row->least, row->most);
  return rl_keys_refuse(row->name, value, reason, error);
}

void rl_keys_append_number(double number, text *out) {
  double read_back = NAN;
  text digits = {0};
  for (int precision = DBL_DIG; precision <= DBL_DECIMAL_DIG && read_back != number; precision++) {
    digits.length = 0;
    text_append(&digits, "%.*g", precision, number);
    if (digits.failed || !text_to_number(digits.data, &read_back)) break;
  }
  out->failed |= digits.failed;
  if (digits.data) {
    int mantissa = (int)strcspn(digits.data, "e");
    text_append(out, "%.*s%s%s", mantissa, digits.data, strchr(digits.data, '.') ? "" : ".0", digits.data + mantissa);
  }
  text_deinit(&digits);
}

static void write_number(const rl_config *config, const key_row *row, text *out) {
  rl_keys_append_number(*(const double *)((const char *)config + row->offset), out);
}

static levada_status read_normalize(rl_setup *setup, const key_row *row, const literal *value, levada_error *error) {
  (void)row;
  return rl_normalizing_read(&setup->config.normalize, value, error);
}

static void write_normalize(const rl_config *config, const key_row *row, text *out) {
  (void)row;
  rl_normalizing_format(&config->normalize, out);
}

static levada_status read_rate(rl_setup *setup, const key_row *row, const literal *value, levada_error *error) {
  rl_config *config = &setup->config;
  config->learning_rate_falls = strncmp(value->word, "lin_", 4) == 0;
  if (key_to_number(value->word + (config->learning_rate_falls ? 4 : 0), &config->learning_rate) &&
      config->learning_rate >= row->least && config->learning_rate <= row->most)
    return LEVADA_OK;
  return rl_keys_refuse(row->name, value, "expected a number from 0 to 1e30, or lin_ and one for a falling rate",
                        error);
}

static void write_rate(const rl_config *config, const key_row *row, text *out) {
  if (config->learning_rate_falls) text_append(out, "lin_");
  write_number(config, row, out);
}

static levada_status read_frequency(rl_setup *setup, const key_row *row, const literal *value, levada_error *error) {
  const literal *count = value->kind == LITERAL_LIST ? value->first : value;
  const literal *unit = value->kind == LITERAL_LIST && count ? count->next : NULL;
  bool formed = value->kind == LITERAL_WORD || (unit && !unit->next && literal_is(unit, "step|episode"));
  int64_t whole = 0;
  if (!formed || !to_whole(count, row->least, row->most, &whole))
    return rl_keys_refuse(row->name, value, "expected N, [N, step] or [N, episode], with N from 1 to 100000", error);
  setup->config.train_freq = (size_t)whole;
  setup->config.train_freq_in_episodes = unit && literal_is(unit, "episode");
  return LEVADA_OK;
}

static void write_frequency(const rl_config *config, const key_row *row, text *out) {
  (void)row;
  text_append(out, config->train_freq_in_episodes ? "[%zu, episode]" : "%zu", config->train_freq);
}

static bool to_layers(const literal *value, rl_layers *out_layers) {
  if (!value || value->kind != LITERAL_LIST) return false;
  *out_layers = (rl_layers){0};
  for (const literal *item = value->first; item; item = item->next) {
    int64_t width = 0;
    if (out_layers->count == RL_MAX_HIDDEN_LAYERS || !to_whole(item, 1, RL_MAX_WIDTH, &width)) return false;
    out_layers->widths[out_layers->count++] = (size_t)width;
  }
  return true;
}

static levada_status read_layers(rl_setup *setup, const key_row *row, const literal *value, levada_error *error) {
  rl_config *config = &setup->config;
  const literal *actor = value, *critic = value;
  setup->has_layers = true;
  if (value->kind == LITERAL_MAP) {
    if (config->algorithm == RL_DQN)
      return rl_keys_refuse(row->name, value, "dqn has one network: give a list such as [64, 64]", error);
    actor = literal_find(value, "pi");
    critic = literal_find(value, "qf");
    if (!actor || !critic || value->first->next->next)
      return rl_keys_refuse(row->name, value, "expected dict(pi=[...], qf=[...]), with both and no more", error);
  }
  if (to_layers(actor, &config->policy_layers) && to_layers(critic, &config->critic_layers)) return LEVADA_OK;
  return rl_keys_refuse(row->name, value, "expected a list such as [64, 64], of at most 64 widths from 1 to 65536",
                        error);
}

void rl_keys_append_layers(const rl_layers *layers, text *out) {
  text_append(out, "[");
  for (size_t i = 0; i < layers->count; i++) text_append(out, "%s%zu", i ? ", " : "", layers->widths[i]);
  text_append(out, "]");
}

static void write_layers(const rl_config *config, const key_row *row, text *out) {
  (void)row;
  bool two = memcmp(&config->policy_layers, &config->critic_layers, sizeof(rl_layers)) != 0;
  if (two) text_append(out, "{pi: ");
  rl_keys_append_layers(&config->policy_layers, out);
  if (!two) return;
  text_append(out, ", qf: ");
  rl_keys_append_layers(&config->critic_layers, out);
  text_append(out, "}");
}

static levada_status read_activation(rl_setup *setup, const key_row *row, const literal *value, levada_error *error) {
  setup->config.tanh = literal_is(value, "tanh|nn.Tanh|th.nn.Tanh|torch.nn.Tanh");
  if (setup->config.tanh || literal_is(value, "relu|nn.ReLU|th.nn.ReLU|torch.nn.ReLU")) return LEVADA_OK;
  return rl_keys_refuse(row->name, value, "expected relu or tanh (nn.ReLU or nn.Tanh)", error);
}

static void write_activation(const rl_config *config, const key_row *row, text *out) {
  (void)row;
  text_append(out, config->tanh ? "tanh" : "relu");
}

static const char *const precision_names[] = {[NN_FP32] = "fp32", [NN_TF32] = "tf32", [NN_BF16] = "bf16"};

static levada_status read_precision(rl_setup *setup, const key_row *row, const literal *value, levada_error *error) {
  for (size_t i = 0; i < COUNT_OF(precision_names); i++) {
    if (!literal_is(value, precision_names[i])) continue;
    setup->config.precision = (nn_precision)i;
    return LEVADA_OK;
  }
  return rl_keys_refuse(row->name, value, "expected fp32, tf32 or bf16", error);
}

static void write_precision(const rl_config *config, const key_row *row, text *out) {
  (void)row;
  text_append(out, "%s", precision_names[config->precision]);
}

static const char *const noise_names[] = {
    [RL_NOISE_NONE] = "none", [RL_NOISE_NORMAL] = "normal", [RL_NOISE_ORNSTEIN_UHLENBECK] = "ornstein-uhlenbeck"};

static levada_status read_noise(rl_setup *setup, const key_row *row, const literal *value, levada_error *error) {
  for (size_t i = 0; i < COUNT_OF(noise_names); i++) {
    if (!literal_is(value, noise_names[i])) continue;
    setup->config.noise_type = (rl_noise)i;
    return LEVADA_OK;
  }
  return rl_keys_refuse(row->name, value, "expected none, normal or ornstein-uhlenbeck", error);
}

static void write_noise(const rl_config *config, const key_row *row, text *out) {
  (void)row;
  text_append(out, "%s", noise_names[config->noise_type]);
}

static levada_status set_env_key(rl_setup *setup, const char *key, const literal *value, levada_error *error) {
  if (setup->gym) return rl_gym_set_argument(setup->env_settings, key, value, error);
  text word = {0};
  literal_format(value, &word);
  levada_status status =
      word.failed ? fail_memory(error, key) : levada_settings_set(setup->env_settings, key, word.data, error);
  text_deinit(&word);
  levada_settings *checked = NULL; // Checking key by key lets the caller name the line of an unknown one.
  if (status == LEVADA_OK)
    status = settings_resolve(setup->env->settings, setup->env_settings, setup->env->name, &checked, error);
  levada_settings_destroy(checked);
  return status;
}

static levada_status read_for_gym(rl_setup *setup, const key_row *row, const literal *value, levada_error *error) {
  return rl_gym_set(setup->gym, row->name, value, error);
}

static levada_status apply_member(rl_setup *setup, const char *group, const literal *item, levada_error *error) {
  static const char *const of_policy[] = {"net_arch",
                                          "activation_fn",
                                          "dueling",
                                          "n_critics",
                                          "log_std_init",
                                          "clip_mean",
                                          "use_expln",
                                          "features_extractor_class",
                                          "features_extractor_kwargs",
                                          "normalize_images"};
  if (strcmp(group, "env_kwargs") == 0) return set_env_key(setup, item->key, item, error);
  text_match match = {.word = item->key};
  if (strcmp(group, "policy_kwargs") == 0 && rl_own_has(setup->config.own, &match))
    return rl_own_set(setup->config.own, item->key, item, error);
  for (size_t i = 0; strcmp(group, "policy_kwargs") == 0 && i < COUNT_OF(of_policy); i++) {
    if (strcmp(of_policy[i], item->key) == 0) return rl_keys_apply(setup, item->key, item, error);
    text_match_offer(&match, of_policy[i]);
  }
  bool known = false;
  TRY(rl_keys_check_unsupported(item->key, item, &match, &known, error));
  if (known) return LEVADA_OK;
  if (match.best)
    return levada_fail(error, LEVADA_INVALID, "'%.80s' is unknown; did you mean '%s'?", item->key, match.best);
  return rl_keys_refuse(item->key, item, "Levada has no such setting; remove it", error);
}

static levada_status read_group(rl_setup *setup, const key_row *row, const literal *value, levada_error *error) {
  if (literal_is(value, "none")) return LEVADA_OK;
  if (value->kind != LITERAL_MAP) return rl_keys_refuse(row->name, value, "expected dict(NAME=VALUE, ...)", error);
  for (const literal *item = value->first; item; item = item->next) {
    if (literal_find(value, item->key) != item)
      return levada_fail(error, LEVADA_INVALID, "%s has %.80s twice: remove one", row->name, item->key);
    levada_error cause;
    if (apply_member(setup, row->name, item, &cause) != LEVADA_OK)
      return levada_fail(error, cause.status, "in %s, %s", row->name, cause.message);
  }
  return LEVADA_OK;
}

#define FIELD(name) offsetof(rl_config, name)

static const key_row rows[] = {
    {"seed", ALL, read_whole, write_whole, FIELD(seed), 0, MOST_COUNT},
    {"n_timesteps", ALL, read_steps, write_whole, FIELD(n_timesteps), 1, MOST_COUNT},
    {"n_envs", ALL, read_whole, write_whole, FIELD(n_envs), 1, 65536},
    {"learning_rate", ALL, read_rate, write_rate, FIELD(learning_rate), 0, MOST_RATE},
    {"buffer_size", ALL, read_whole, write_whole, FIELD(buffer_size), 1, MOST_COUNT},
    {"learning_starts", ALL, read_whole, write_whole, FIELD(learning_starts), 0, MOST_COUNT},
    {"batch_size", ALL, read_whole, write_whole, FIELD(batch_size), 1, 1 << 20},
    {"tau", ALL, read_number, write_number, FIELD(tau), 0, 1},
    {"gamma", ALL, read_number, write_number, FIELD(gamma), 0, 1},
    {"train_freq", ALL, read_frequency, write_frequency, 0, 1, RL_MAX_ROUND, .compound = true},
    {"gradient_steps", ALL, read_whole, write_whole, FIELD(gradient_steps), -1, RL_MAX_ROUND},
    {"lag", ALL, read_whole, write_whole, FIELD(lag), 0, 64},
    {"n_steps", ALL, read_whole, write_whole, FIELD(n_steps), 1, 65536},
    {"frame_stack", ALL, read_optional, write_frames, FIELD(frame_stack), 1, 1024},
    {"prioritized_replay", ALL, read_flag, write_flag, FIELD(prioritized_replay)},
    {"prioritized_replay_alpha", ALL, read_number, write_number, FIELD(prioritized_replay_alpha), 0, 1},
    {"prioritized_replay_beta0", ALL, read_number, write_number, FIELD(prioritized_replay_beta0), 0, 1},
    {"prioritized_replay_beta_iters", ALL, read_optional, write_optional, FIELD(prioritized_replay_beta_iters), 1,
     MOST_COUNT},
    {"prioritized_replay_eps", ALL, read_number, write_number, FIELD(prioritized_replay_eps), 0, 1e6},
    {"priority_lag", ALL, read_whole, write_whole, FIELD(priority_lag), 0, RL_MAX_PRIORITY_LAG},
    {"double_q", DQN, read_flag, write_flag, FIELD(double_q)},
    {"dueling", DQN, read_flag, write_flag, FIELD(dueling)},
    {"duelling", DQN, read_flag, NULL, FIELD(dueling)},
    {"target_update_interval", DQN | SAC, read_whole, write_whole, FIELD(target_update_interval), 1, MOST_COUNT},
    {"exploration_fraction", DQN, read_number, write_number, FIELD(exploration_fraction), 0, 1},
    {"exploration_initial_eps", DQN, read_number, write_number, FIELD(exploration_initial_eps), 0, 1},
    {"exploration_final_eps", DQN, read_number, write_number, FIELD(exploration_final_eps), 0, 1},
    {"max_grad_norm", DQN, read_number, write_number, FIELD(max_grad_norm), 1e-30, 3e38},
    {"noise_type", CONTINUOUS, read_noise, write_noise},
    {"noise_std", CONTINUOUS, read_number, write_number, FIELD(noise_std), 0, 1e6},
    {"n_critics", CONTINUOUS, read_whole, write_whole, FIELD(n_critics), 1, RL_MAX_CRITICS, .harmless = "1"},
    {"policy_delay", TD3, read_whole, write_whole, FIELD(policy_delay), 1, MOST_COUNT},
    {"target_policy_noise", TD3, read_number, write_number, FIELD(target_policy_noise), 0, 1e6},
    {"target_noise_clip", TD3, read_number, write_number, FIELD(target_noise_clip), 0, 1e6},
    {"ent_coef", SAC, key_read_ent_coef, key_write_ent_coef, FIELD(ent_coef)},
    {"target_entropy", SAC, key_read_target_entropy, key_write_target_entropy, FIELD(target_entropy)},
    {"use_sde", SAC, read_flag, write_flag, FIELD(sde.used), .harmless = "false"},
    {"use_sde_at_warmup", SAC, read_flag, write_flag, FIELD(sde.at_warmup), .harmless = "false"},
    {"sde_sample_freq", SAC, read_whole, write_whole, FIELD(sde.sample_freq), -1, MOST_COUNT, .harmless = "-1"},
    {"log_std_init", SAC, read_number, write_number, FIELD(sde.log_std_init), -40, 40},
    {"clip_mean", SAC, read_number, write_number, FIELD(sde.clip_mean), 0, 1e6},
    {"use_expln", SAC, read_flag, write_flag, FIELD(sde.expln)},
    {"policy", ALL, key_read_policy},
    {"features_dim", DQN, read_whole, NULL, FIELD(features_dim), 1, RL_MAX_WIDTH},
    {"features_extractor_class", ALL, key_read_extractor},
    {"features_extractor_kwargs", ALL, key_read_extractor_kwargs, .compound = true},
    {"normalize_images", ALL, key_read_picture_flag},
    {"optimize_memory_usage", ALL, key_read_picture_flag},
    {"net_arch", ALL, read_layers, write_layers, .compound = true},
    {"activation_fn", ALL, read_activation, write_activation},
    {"normalize", ALL, read_normalize, write_normalize, .compound = true},
    {"precision", ALL, read_precision, write_precision},
    {"eval_episodes", ALL, read_whole, write_whole, FIELD(eval_episodes), 0, RL_MAX_EVAL_EPISODES},
    {"eval_freq", ALL, read_optional, write_optional, FIELD(eval_freq), 0, MOST_COUNT},
    {"n_eval_episodes", ALL, read_whole, write_whole, FIELD(n_eval_episodes), 1, RL_MAX_EVAL_EPISODES},
    {"checkpoints", ALL, read_flag, write_flag, FIELD(checkpoints)},
    {"checkpoint_freq", ALL, read_optional, write_optional, FIELD(checkpoint_freq), 1, MOST_COUNT},
    {"checkpoint_seconds", ALL, read_optional, write_optional, FIELD(checkpoint_seconds), 1, 1e9},
    {"schedule_timesteps", ALL, read_optional, write_optional, FIELD(schedule_timesteps), 1, MOST_COUNT},
    {"policy_kwargs", ALL, read_group, .compound = true},
    {"replay_buffer_kwargs", ALL, read_group, .compound = true},
    {"env_wrapper", ALL, read_for_gym, .compound = true},
    {"env_timeout", ALL, read_for_gym},
    {"env_kwargs", ALL, read_group, .compound = true},
};

static bool applies(const key_row *row, const rl_config *config) {
  return (row->algorithms & (1U << config->algorithm)) && !rl_own_lacks(config->own, row->name);
}

bool rl_keys_has(const rl_config *config, const char *key) {
  for (size_t i = 0; i < COUNT_OF(rows); i++)
    if (strcmp(rows[i].name, key) == 0) return applies(&rows[i], config);
  return false;
}

static levada_status read_row(rl_setup *setup, const key_row *row, const literal *value, levada_error *error) {
  if (row->harmless && !applies(row, &setup->config) && literal_is(value, row->harmless)) return LEVADA_OK;
  if (!applies(row, &setup->config))
    return levada_fail(error, LEVADA_INVALID, "%s is a setting of %s, not of %s: remove it", row->name,
                       rl_algorithm_name((rl_algorithm)__builtin_ctz(row->algorithms)),
                       rl_config_algorithm(&setup->config));
  if (!row->compound || value->kind != LITERAL_WORD || !*value->word) return row->read(setup, row, value, error);
  literal *parsed = NULL;
  levada_error cause;
  if (literal_parse(value->word, &parsed, &cause) != LEVADA_OK)
    return levada_fail(error, cause.status, "%s: %s", row->name, cause.message);
  levada_status status = row->read(setup, row, parsed, error);
  literal_destroy(parsed);
  return status;
}

static levada_status refuse_unknown(const rl_setup *setup, const text_match *match, levada_error *error) {
  for (const levada_setting *row = setup->env->settings; row && row->name; row++)
    if (strcmp(row->name, match->word) == 0)
      return levada_fail(error, LEVADA_INVALID, "unknown setting '%s'; did you mean 'env.%s'?", row->name, row->name);
  if (match->best)
    return levada_fail(error, LEVADA_INVALID, "unknown setting '%.80s'; did you mean '%s'?", match->word, match->best);
  text known = {0};
  for (size_t i = 0; i < COUNT_OF(rows); i++)
    if (applies(&rows[i], &setup->config)) text_append(&known, "%s%s", i ? ", " : "", rows[i].name);
  rl_own_list_settings(setup->config.own, &known);
  levada_fail(error, LEVADA_INVALID, "unknown setting '%.80s'; %s has: %s", match->word,
              rl_config_algorithm(&setup->config), known.data ? known.data : "");
  text_deinit(&known);
  return LEVADA_INVALID;
}

levada_status rl_keys_apply(rl_setup *setup, const char *key, const literal *value, levada_error *error) {
  if (strncmp(key, "env.", 4) == 0) return set_env_key(setup, key + 4, value, error);
  text_match match = {.word = key};
  if (rl_own_has(setup->config.own, &match)) return rl_own_set(setup->config.own, key, value, error);
  for (size_t i = 0; i < COUNT_OF(rows); i++) {
    if (strcmp(rows[i].name, key) == 0) return read_row(setup, &rows[i], value, error);
    text_match_offer(&match, rows[i].name);
  }
  bool known = false;
  TRY(rl_keys_check_unsupported(key, value, &match, &known, error));
  return known ? LEVADA_OK : refuse_unknown(setup, &match, error);
}

void rl_keys_format(const rl_config *config, text *out) {
  key_format_policy(config, out);
  for (size_t i = 0; i < COUNT_OF(rows); i++) {
    if (!rows[i].write || !applies(&rows[i], config)) continue;
    text_append(out, "%s: ", rows[i].name);
    rows[i].write(config, &rows[i], out);
    text_append(out, "\n");
  }
}
