// What the workers say of their environment's spaces (python/worker/spaces.py).
#ifndef LEVADA_RL_GYM_DESCRIPTION_H
#define LEVADA_RL_GYM_DESCRIPTION_H

#include "workloads/rl/layout.h"

#include <levada/env.h>

#include <jansson.h>

typedef struct gym_description {
  levada_spaces spaces; // Owns its bounds.
  rl_layout layout;     // Without parts for a picture.
  levada_picture picture;
  size_t screen[2];       // The height and width of the RGB frames that become the picture; zeros if it comes as it is.
  size_t frame_bytes;     // Of an observation in the shared memory.
  levada_settings *words; // As rl_gym's `spaces`.
} gym_description;

// Call gym_description_deinit even when it fails.
levada_status gym_description_init(gym_description *description, const json_t *mail, levada_error *error);
void gym_description_deinit(gym_description *description);

#endif
