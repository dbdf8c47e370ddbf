// Algorithms in the catalogue.
#include "engine/base/error.h"
#include "engine/graph/catalogue.h"
#include "workloads/rl/own/description.h"
#include "workloads/rl/settings/keys.h"

#include <string.h>
#include <strings.h>

static const char kind[] = "algorithm";

levada_status rl_add_builtin_algorithms(levada_catalogue *catalogue, levada_error *error) {
  static const levada_algorithm builtin[] = {
      {sizeof *builtin, "dqn", "Deep Q-learning, for discrete actions.", LEVADA_DISCRETE},
      {sizeof *builtin, "ddpg", "Deep deterministic policy gradient, for continuous actions.", LEVADA_CONTINUOUS},
      {sizeof *builtin, "td3", "DDPG with twin critics and a delayed actor.", LEVADA_CONTINUOUS},
      {sizeof *builtin, "sac", "Soft actor-critic, for continuous actions.", LEVADA_GAUSSIAN},
  };
  for (size_t i = 0; i < COUNT_OF(builtin); i++)
    TRY(catalogue_add(catalogue, kind, builtin[i].name, &builtin[i], error));
  return LEVADA_OK;
}

static levada_status check_settings(const levada_algorithm *algorithm, levada_error *error) {
  const rl_config config = {.algorithm = rl_own_family(algorithm), .own = &(rl_own){.algorithm = algorithm}};
  for (const levada_setting *row = algorithm->settings; row && row->name; row++) {
    if (!own_is_name(row->name, ""))
      return levada_fail(error, LEVADA_INVALID, "its setting '%.80s' needs a name of letters, digits and '_'",
                         row->name);
    if (rl_keys_has(&config, row->name) ||
        literal_is(&(literal){.word = (char *)row->name}, "format_version|algorithm|environment|spaces"))
      return levada_fail(error, LEVADA_INVALID,
                         "its family already has a setting %s: choose another name, or give a value in `defaults`",
                         row->name);
  }
  return LEVADA_OK;
}

static levada_status check_parts(const levada_algorithm *algorithm, levada_error *error) {
  if ((unsigned)algorithm->family > LEVADA_GAUSSIAN)
    return levada_fail(error, LEVADA_INVALID, "its family is %d: expected a levada_family", (int)algorithm->family);
  if (!algorithm->code || !algorithm->describe)
    return levada_fail(error, LEVADA_INVALID, "it needs `code`, from LEVADA_CODE, and a `describe` function");
  TRY(check_settings(algorithm, error));
  return own_code_check(algorithm->code, error);
}

levada_status levada_catalogue_add_algorithm(levada_catalogue *catalogue, const levada_algorithm *algorithm,
                                             levada_error *error) {
  if (!algorithm || algorithm->size != sizeof *algorithm)
    return levada_fail(error, LEVADA_INVALID,
                       "an algorithm's size is %zu: set it to sizeof(levada_algorithm), which is %zu in Levada %s",
                       algorithm ? algorithm->size : 0, sizeof *algorithm, levada_version());
  const char *name = algorithm->name;
  if (!own_is_name(name, "-") || strpbrk(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
    return levada_fail(error, LEVADA_INVALID,
                       "an algorithm's name is '%.80s': expected a lower-case letter, then up to %d of those, digits, "
                       "'-' and '_'",
                       name ? name : "", OWN_NAME_BYTES - 2);
  levada_error cause;
  if (check_parts(algorithm, &cause) != LEVADA_OK)
    return levada_fail(error, cause.status, "the algorithm %s: %s", name, cause.message);
  return catalogue_add(catalogue, kind, name, algorithm, error);
}

const levada_algorithm *levada_catalogue_algorithm(const levada_catalogue *catalogue, size_t index) {
  return catalogue_at(catalogue, kind, index);
}

const levada_algorithm *rl_own_find(const levada_catalogue *catalogue, const char *name, text_match *match) {
  const levada_algorithm *algorithm = NULL;
  for (size_t i = 0; (algorithm = levada_catalogue_algorithm(catalogue, i)); i++) {
    if (algorithm->describe && strcasecmp(algorithm->name, name) == 0) break;
    text_match_offer(match, algorithm->name);
  }
  return algorithm;
}
