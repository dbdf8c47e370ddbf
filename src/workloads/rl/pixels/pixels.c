#include "workloads/rl/pixels/pixels.h"

#include "engine/base/error.h"
#include "engine/base/sizes.h"

// A sample's fields are counted in ints, and a thread of an accelerator holds those that are not pictures.
enum { MOST_STACK_BYTES = 1 << 28, MOST_CHOICES = 1024, MOST_HIDDEN_LAYERS = NN_MAX_LAYERS - NN_NATURE_LAYERS - 1 };

static levada_status check_observations(const rl_config *config, levada_picture picture, levada_error *error) {
  if (!picture.channels)
    return levada_fail(error, LEVADA_INVALID,
                       "CnnPolicy needs pictures, and this environment's observations are not: use policy=MlpPolicy");
  if (size_min(picture.height, picture.width) < NN_NATURE_LEAST_SIDE)
    return levada_fail(error, LEVADA_INVALID,
                       "the pictures are %zu x %zu, and CnnPolicy's network needs at least %d x %d", picture.height,
                       picture.width, NN_NATURE_LEAST_SIDE, NN_NATURE_LEAST_SIDE);
  if (rl_picture_bytes(picture) * config->frame_stack <= MOST_STACK_BYTES) return LEVADA_OK;
  return levada_fail(error, LEVADA_INVALID, "frame_stack is %zu, which makes an observation of over 256 MiB: lower it",
                     config->frame_stack);
}

levada_status rl_pixels_check(const rl_config *config, const rl_sizes *sizes, levada_error *error) {
  if (!config->cnn && !sizes->picture.channels) return LEVADA_OK;
  if (config->algorithm != RL_DQN || config->own)
    return levada_fail(error, LEVADA_INVALID,
                       "this environment's observations are pictures, which only dqn takes, with policy=CnnPolicy");
  if (!config->cnn)
    return levada_fail(
        error, LEVADA_INVALID,
        "this environment's observations are pictures, which MlpPolicy does not take: set policy=CnnPolicy");
  TRY(check_observations(config, sizes->picture, error));
  if (sizes->choices > MOST_CHOICES)
    return levada_fail(error, LEVADA_INVALID, "the environment has %zu actions, and CnnPolicy takes at most %d",
                       sizes->choices, MOST_CHOICES);
  if (config->policy_layers.count <= MOST_HIDDEN_LAYERS) return LEVADA_OK;
  return levada_fail(error, LEVADA_INVALID, "net_arch has %zu layers, and CnnPolicy takes at most %d",
                     config->policy_layers.count, MOST_HIDDEN_LAYERS);
}

nn_pictures rl_pixels_of(const rl_config *config, const rl_sizes *sizes) {
  if (!config->cnn || rl_pixels_check(config, sizes, NULL) != LEVADA_OK) return (nn_pictures){0};
  levada_picture frame = sizes->picture;
  return (nn_pictures){size_max(config->frame_stack, 1), frame.channels, frame.height, frame.width};
}
