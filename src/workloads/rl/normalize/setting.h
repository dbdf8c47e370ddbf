// The setting `normalize`: true, false, or a map of VecNormalize's arguments.
#ifndef LEVADA_RL_NORMALIZE_SETTING_H
#define LEVADA_RL_NORMALIZE_SETTING_H

#include "engine/base/literal.h"
#include "workloads/rl/config.h"

levada_status rl_normalizing_read(rl_normalizing *rules, const literal *value, levada_error *error);

// Appends the value as one line of YAML.
void rl_normalizing_format(const rl_normalizing *rules, text *out);

#endif
