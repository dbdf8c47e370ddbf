// Environments as entries of the catalogue.
#include "workloads/rl/envs/envs.h"

#include "engine/base/error.h"
#include "engine/graph/catalogue.h"

static const char env_kind[] = "environment";

levada_status levada_catalogue_add_env(levada_catalogue *catalogue, const levada_env_type *type, levada_error *error) {
  if (!type || (type->size != sizeof *type && type->size != offsetof(levada_env_type, independent)))
    return levada_fail(
        error, LEVADA_INVALID,
        "an environment type's size is %zu: set it to sizeof(levada_env_type), which is %zu in Levada %s",
        type ? type->size : 0, sizeof *type, levada_version());
  if (!type->reset || !type->step)
    return levada_fail(error, LEVADA_INVALID, "the environment '%.200s' needs a reset and a step function",
                       type->name ? type->name : "");
  return catalogue_add(catalogue, env_kind, type->name, type, error);
}

const levada_env_type *levada_catalogue_env(const levada_catalogue *catalogue, size_t index) {
  return catalogue_at(catalogue, env_kind, index);
}

levada_status levada_catalogue_find_env(const levada_catalogue *catalogue, const char *name,
                                        const levada_env_type **out_type, levada_error *error) {
  const void *item = NULL;
  levada_status status = catalogue_find(catalogue, env_kind, name, &item, error);
  *out_type = item;
  return status;
}

levada_status rl_add_builtin_envs(levada_catalogue *catalogue, levada_error *error) {
  const levada_env_type *types[] = {&rl_cartpole, &rl_acrobot, &rl_mountain_car, &rl_mountain_car_continuous,
                                    &rl_pendulum, &rl_catch,   &rl_synthetic,    NULL};
  for (size_t i = 0; types[i]; i++) TRY(levada_catalogue_add_env(catalogue, types[i], error));
  return LEVADA_OK;
}
