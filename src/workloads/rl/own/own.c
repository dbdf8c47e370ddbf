#include "engine/base/error.h"
#include "engine/base/settings.h"
#include "workloads/rl/own/description.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

levada_status rl_own_create(const levada_algorithm *algorithm, rl_own **out_own, levada_error *error) {
  rl_own *own = *out_own = calloc(1, sizeof *own);
  if (!own) return fail_memory(error, algorithm->name);
  own->algorithm = algorithm;
  own_code_translate(algorithm, &own->device_code);
  if (own->device_code.failed) return fail_memory(error, algorithm->name);
  return settings_resolve(algorithm->settings, NULL, algorithm->name, &own->settings, error);
}

void rl_own_destroy(rl_own *own) {
  if (!own) return;
  levada_settings_destroy(own->settings);
  text_deinit(&own->device_code);
  free(own);
}

const levada_algorithm *rl_own_algorithm(const rl_own *own) { return own ? own->algorithm : NULL; }
const levada_settings *rl_own_settings(const rl_own *own) { return own ? own->settings : NULL; }

bool rl_own_lacks(const rl_own *own, const char *key) {
  const literal word = {.word = (char *)key};
  return own && (literal_is(&word, "double_q|dueling|duelling|max_grad_norm|n_critics|ent_coef|target_entropy|use_sde|"
                                   "use_sde_at_warmup|sde_sample_freq|log_std_init|clip_mean|use_expln") ||
                 (own->algorithm->family != LEVADA_DISCRETE && literal_is(&word, "target_update_interval")));
}

bool rl_own_has(const rl_own *own, text_match *match) {
  for (const levada_setting *row = own ? own->algorithm->settings : NULL; row && row->name; row++) {
    if (strcmp(row->name, match->word) == 0) return true;
    text_match_offer(match, row->name);
  }
  return false;
}

void rl_own_list_settings(const rl_own *own, text *out) {
  for (const levada_setting *row = own ? own->algorithm->settings : NULL; row && row->name; row++)
    text_append(out, ", %s", row->name);
}

levada_status rl_own_set(rl_own *own, const char *key, const literal *value, levada_error *error) {
  text word = {0};
  literal_format(value, &word);
  levada_status status =
      word.failed ? fail_memory(error, key) : levada_settings_set(own->settings, key, word.data, error);
  text_deinit(&word);
  return status;
}

static levada_status describe(rl_own *own, const rl_config *config, const rl_sizes *sizes, levada_error *error) {
  int observation = (int)sizes->observation;
  *own = (rl_own){{sizes->observation, sizes->choices, sizes->choices ? 0 : sizes->action, config->batch_size,
                   own->settings, error},
                  own->algorithm,
                  own->settings,
                  own->device_code,
                  .widths = {observation, (int)sizes->action, 1, 1, config->prioritized_replay, observation},
                  .field_count = LEVADA_OWN_FIELDS,
                  .priority = OWN_NONE,
                  .delay = 1};
  TRY(own->algorithm->describe(&own->recipe));
  if (own->mistake.status != LEVADA_OK) return levada_fail(error, own->mistake.status, "%s", own->mistake.message);
  if (config->prioritized_replay && own->priority == OWN_NONE)
    return levada_fail(error, LEVADA_INVALID,
                       "it gives no errors through levada_recipe_priority, so prioritized_replay must be false");
  TRY(own_check(own, error));
  return own_try(own, error);
}

levada_status rl_own_describe(const rl_config *config, const rl_sizes *sizes, levada_error *error) {
  rl_own *own = config->own;
  if (!own || own->described) return LEVADA_OK;
  levada_error cause = {.message = "its describe function failed"};
  levada_status status = describe(own, config, sizes, &cause);
  own->described = status == LEVADA_OK;
  return own->described ? status
                        : levada_fail(error, status, "the algorithm %s: %s", own->algorithm->name, cause.message);
}

uint64_t rl_own_fingerprint(const rl_own *own) {
  uint64_t hash = XXH3_64bits(own->algorithm->code, strlen(own->algorithm->code)) ^ own->delay;
  hash = XXH3_64bits_withSeed(own->widths, (size_t)own->field_count * sizeof *own->widths, hash);
  for (const own_network *network = own->networks; network < own->networks + own->network_count; network++) {
    const uint64_t facts[] = {network->inputs, network->outputs, network->max_norm > 0};
    hash = XXH3_64bits_withSeed(facts, sizeof facts, hash);
  }
  for (const own_pass *pass = own->passes; pass < own->passes + own->pass_count; pass++) {
    const int facts[] = {pass->network, pass->from, pass->to, pass->input, pass->loss};
    const char *call = own_call_name(pass);
    hash = XXH3_64bits_withSeed(call, strlen(call), XXH3_64bits_withSeed(facts, sizeof facts, hash));
  }
  return hash;
}
