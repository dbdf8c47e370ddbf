// The settings of CnnPolicy. A run without it writes none of them.
#include "workloads/rl/settings/row.h"

#include "engine/base/error.h"

#include <string.h>

enum { FEATURES = 512 };

levada_status key_read_policy(rl_setup *setup, const key_row *row, const literal *value, levada_error *error) {
  setup->config.cnn = literal_is(value, "CnnPolicy");
  if (setup->config.cnn || literal_is(value, "MlpPolicy|MultiInputPolicy")) return LEVADA_OK;
  return rl_keys_refuse(row->name, value, "expected MlpPolicy, MultiInputPolicy or CnnPolicy", error);
}

levada_status key_read_extractor(rl_setup *setup, const key_row *row, const literal *value, levada_error *error) {
  if (literal_is(value, "NatureCNN"))
    setup->only_cnn = "features_extractor_class=NatureCNN";
  else if (literal_is(value, "FlattenExtractor"))
    setup->never_cnn = "features_extractor_class=FlattenExtractor";
  else
    return rl_keys_refuse(row->name, value, "Levada has only FlattenExtractor and NatureCNN", error);
  return LEVADA_OK;
}

levada_status key_read_extractor_kwargs(rl_setup *setup, const key_row *row, const literal *value,
                                        levada_error *error) {
  if (literal_is(value, "none")) return LEVADA_OK;
  if (value->kind == LITERAL_MAP && strcmp(value->first->key, "features_dim") == 0 && !value->first->next)
    return rl_keys_apply(setup, value->first->key, value->first, error);
  return rl_keys_refuse(row->name, value, "expected dict(features_dim=N)", error);
}

// Both flags only say what CnnPolicy does anyway.
levada_status key_read_picture_flag(rl_setup *setup, const key_row *row, const literal *value, levada_error *error) {
  if (!literal_is(value, "true|false")) return rl_keys_refuse(row->name, value, "expected true or false", error);
  bool scales = strcmp(row->name, "normalize_images") == 0, set = literal_is(value, "true");
  if (scales && !set) setup->never_cnn = "normalize_images=false";
  if (!scales && set) setup->only_cnn = "optimize_memory_usage=true";
  return LEVADA_OK;
}

levada_status rl_keys_settle_policy(rl_setup *setup, levada_error *error) {
  rl_config *config = &setup->config;
  const char *misfit = config->cnn ? setup->never_cnn : config->features_dim ? "features_dim" : setup->only_cnn;
  if (misfit)
    return levada_fail(error, LEVADA_INVALID, "%s %s CnnPolicy: remove it", misfit,
                       config->cnn ? "does not work with" : "works only with");
  if (!config->cnn) return LEVADA_OK;
  if (config->algorithm != RL_DQN || config->own)
    return levada_fail(error, LEVADA_INVALID, "policy is 'CnnPolicy', which dqn has and %s lacks",
                       rl_config_algorithm(config));
  if (!config->features_dim) config->features_dim = FEATURES;
  if (!setup->has_layers) config->policy_layers = config->critic_layers = (rl_layers){0};
  return LEVADA_OK;
}

void key_format_policy(const rl_config *config, text *out) {
  if (config->cnn) text_append(out, "policy: CnnPolicy\nfeatures_dim: %zu\n", config->features_dim);
}
