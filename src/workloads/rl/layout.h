// How an environment's observation becomes the row of floats that the networks see, as in Stable-Baselines3's
// `preprocess_obs`: the floats of each part in turn. A Dict has a part for each key, in the order of the keys' bytes,
// however the environment lists them. Any other space is one part.
#ifndef LEVADA_RL_LAYOUT_H
#define LEVADA_RL_LAYOUT_H

#include <levada/tensors.h>

// The first two give their values as floats, in row-major order. In the others, value `i` gives `counts[i]` floats: 1
// at `value - starts[i]`, and 0 elsewhere. Only an export has the last, a stack of pictures whose bytes become floats.
typedef enum rl_part_kind { RL_BOX, RL_MULTI_BINARY, RL_DISCRETE, RL_MULTI_DISCRETE, RL_PICTURES } rl_part_kind;

typedef struct rl_part {
  char *key; // Null outside a Dict.
  rl_part_kind kind;
  size_t rank, shape[LEVADA_MAX_RANK]; // Of the space; a Discrete one has rank 0.
  size_t values, floats;               // The product of the shape, and the floats that those become.
  int64_t *counts, *starts;            // [values] for the discrete kinds; otherwise null.
} rl_part;

// With `frames` above 1 every part is a Box, and is described as VecFrameStack gives it: its last axis holds that many
// of the environment's, the oldest first, with zeros for those from before the episode.
typedef struct rl_layout {
  size_t count;
  rl_part *parts;
  size_t frames;
  size_t action_rank, action_shape[LEVADA_MAX_RANK]; // Of a Box of actions; rank 0 when they are discrete.
} rl_layout;

// For an environment in C: one flat Box, and `actions` floats in an action, or 0.
levada_status rl_layout_init_flat(rl_layout *layout, size_t observations, size_t actions, levada_error *error);
void rl_layout_deinit(rl_layout *layout);

// Turns the layout of one frame into that of `frames`. As VecFrameStack does, it refuses a part that is not a Box.
levada_status rl_layout_stack(rl_layout *layout, size_t frames, levada_error *error);
// Drops the oldest frame of `stack`, and adds `frame` as the newest.
void rl_layout_push(const rl_layout *layout, const float *frame, float *stack);

#endif
