// SAC's two settings that may be `auto`.
#include "workloads/rl/settings/row.h"

#include <math.h>
#include <string.h>

static const double least_coef = 1e-30, most_number = 1e30; // Both are floats in the learner.

levada_status key_read_ent_coef(rl_setup *setup, const key_row *row, const literal *value, levada_error *error) {
  rl_config *config = &setup->config;
  bool starts = strncmp(value->word, "auto_", 5) == 0;
  config->ent_coef = 1;
  config->ent_coef_learned = starts || literal_is(value, "auto");
  if (config->ent_coef_learned && !starts) return LEVADA_OK;
  if (key_to_number(value->word + (starts ? 5 : 0), &config->ent_coef) &&
      config->ent_coef >= (starts ? least_coef : 0) && config->ent_coef <= most_number)
    return LEVADA_OK;
  return rl_keys_refuse(row->name, value, "expected a number from 0 to 1e30, auto, or auto_ and a positive first value",
                        error);
}

void key_write_ent_coef(const rl_config *config, const key_row *row, text *out) {
  (void)row;
  if (config->ent_coef_learned) text_append(out, config->ent_coef == 1 ? "auto" : "auto_");
  if (!config->ent_coef_learned || config->ent_coef != 1) rl_keys_append_number(config->ent_coef, out);
}

levada_status key_read_target_entropy(rl_setup *setup, const key_row *row, const literal *value, levada_error *error) {
  double *entropy = &setup->config.target_entropy;
  *entropy = NAN;
  if (literal_is(value, "auto") || (key_to_number(value->word, entropy) && fabs(*entropy) <= most_number))
    return LEVADA_OK;
  return rl_keys_refuse(row->name, value, "expected auto, or a number from -1e30 to 1e30", error);
}

void key_write_target_entropy(const rl_config *config, const key_row *row, text *out) {
  (void)row;
  if (isnan(config->target_entropy))
    text_append(out, "auto");
  else
    rl_keys_append_number(config->target_entropy, out);
}
