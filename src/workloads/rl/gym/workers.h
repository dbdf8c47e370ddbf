// Copies of a Gymnasium environment in Python processes. They all reset or step at once; the type's `reset` and `step`
// then only collect each copy's result, in the order of the copies.
#ifndef LEVADA_RL_GYM_WORKERS_H
#define LEVADA_RL_GYM_WORKERS_H

#include "workloads/rl/config.h"
#include "workloads/rl/gym/gym.h"
#include "workloads/rl/layout.h"

typedef struct rl_workers rl_workers;

// The context of each copy must be the workers.
extern const levada_env_type rl_workers_type;

// Makes `config->n_envs` copies, and matches their spaces with `gym`'s. Destroy the workers also after a failure.
levada_status rl_workers_create(rl_gym *gym, const levada_settings *arguments, const rl_config *config,
                                rl_workers **out_workers, levada_error *error);
void rl_workers_destroy(rl_workers *workers);

// Replaces `layout` with the environment's own, unless its observation is a picture. Call it once.
void rl_workers_give_layout(rl_workers *workers, rl_layout *layout);

// Call one of these for every copy in turn; the last call sets the workers going. A reset draws its seed from the copy.
void rl_workers_order_reset(levada_env *env);
void rl_workers_order_step(const levada_env *env);

// Atari's episodes are lives, and its rewards are clipped. There this gives the score and the frames of the whole game
// that the copy's latest step ended, or 0 steps. Elsewhere it changes nothing.
void rl_workers_score(const levada_env *env, double *reward, uint64_t *steps);

#endif
