// An algorithm from <levada/algorithm.h> in one run: its own settings, and the recipe that it describes. The run's
// `config.algorithm` is the built-in one of its family. Functions that only read take null for a built-in algorithm.
#ifndef LEVADA_RL_OWN_H
#define LEVADA_RL_OWN_H

#include "engine/base/literal.h"
#include "workloads/nn/recipe.h"
#include "workloads/rl/config.h"

#include <levada/algorithm.h>

typedef struct rl_own rl_own;

levada_status rl_add_builtin_algorithms(levada_catalogue *catalogue, levada_error *error);

// The user's algorithm of that name in any letter case; or null, and then `match` has been offered their names.
const levada_algorithm *rl_own_find(const levada_catalogue *catalogue, const char *name, text_match *match);

static inline rl_algorithm rl_own_family(const levada_algorithm *algorithm) {
  return algorithm->family == LEVADA_DISCRETE ? RL_DQN : algorithm->family == LEVADA_GAUSSIAN ? RL_SAC : RL_DDPG;
}

// Destroy `*out_own` also after a failure.
levada_status rl_own_create(const levada_algorithm *algorithm, rl_own **out_own, levada_error *error);
void rl_own_destroy(rl_own *own);

const levada_algorithm *rl_own_algorithm(const rl_own *own);
const levada_settings *rl_own_settings(const rl_own *own);

// Whether the family's setting `key` belongs to the built-in algorithm's loss, and so is not passed on.
bool rl_own_lacks(const rl_own *own, const char *key);
// Whether `match->word` is one of its own settings. Their names are offered to `match`.
bool rl_own_has(const rl_own *own, text_match *match);
// Appends ", NAME" for each of them.
void rl_own_list_settings(const rl_own *own, text *out);
levada_status rl_own_set(rl_own *own, const char *key, const literal *value, levada_error *error);

// Has `config->own`, if there is one, describe itself, and checks that. It must precede rl_recipe_init, and does
// nothing a second time.
levada_status rl_own_describe(const rl_config *config, const rl_sizes *sizes, levada_error *error);

// For rl_recipe_init.
void rl_own_fill_recipe(nn_recipe *recipe, const rl_config *config);

// A hash of the code, the fields, the networks' ends and the passes.
uint64_t rl_own_fingerprint(const rl_own *own);

#endif
