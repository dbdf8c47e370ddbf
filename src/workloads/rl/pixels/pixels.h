// What an agent needs besides when its observations are pictures.
#ifndef LEVADA_RL_PIXELS_PIXELS_H
#define LEVADA_RL_PIXELS_PIXELS_H

#include "workloads/nn/conv/nature.h"
#include "workloads/rl/config.h"

// Refuses a policy that does not suit the observations, and settings that CnnPolicy cannot take. Only what passes
// gets a recipe that means anything.
levada_status rl_pixels_check(const rl_config *config, const rl_sizes *sizes, levada_error *error);

// The stack of frames that the network sees; all zeros unless the job has CnnPolicy and passes that check.
nn_pictures rl_pixels_of(const rl_config *config, const rl_sizes *sizes);

// These take the place of the store types of trainer.h.
extern const levada_actor_type rl_frame_store_type, rl_prioritized_frame_store_type;

#endif
