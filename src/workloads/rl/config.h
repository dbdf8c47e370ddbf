// Every setting of a training run, checked. Names and meanings are Stable-Baselines3's.
#ifndef LEVADA_RL_CONFIG_H
#define LEVADA_RL_CONFIG_H

#include "workloads/nn/precision.h"

#include <levada/env.h>

#include <math.h>

enum { RL_MAX_HIDDEN_LAYERS = 64, RL_MAX_WIDTH = 65536, RL_MAX_PRIORITY_LAG = 64, RL_MAX_CRITICS = 10 };

typedef enum rl_algorithm { RL_DQN, RL_DDPG, RL_TD3, RL_SAC } rl_algorithm;
typedef enum rl_noise { RL_NOISE_NONE, RL_NOISE_NORMAL, RL_NOISE_ORNSTEIN_UHLENBECK } rl_noise;

typedef struct rl_layers {
  size_t count; // May be 0: a linear model.
  size_t widths[RL_MAX_HIDDEN_LAYERS];
} rl_layers;

// VecNormalize's arguments; zeros for a run without it.
typedef struct rl_normalizing {
  bool observations, rewards;
  double clip_obs, clip_reward, epsilon;
  double gamma; // Negative for the run's own.
} rl_normalizing;

// Generalised state-dependent exploration.
typedef struct rl_sde {
  bool used, at_warmup, expln;
  int64_t sample_freq; // Steps between draws within a round, if it is positive.
  double log_std_init, clip_mean;
} rl_sde;

typedef struct rl_config {
  rl_algorithm algorithm;
  struct rl_own *own; // Null unless the algorithm is a user's (own/own.h). The rl_setup owns it.
  uint64_t seed;
  uint64_t n_timesteps, learning_starts, buffer_size;
  size_t n_envs, batch_size;
  size_t first_env; // No setting: the number of the first of these copies, on a rank that has a share of the run's.
  size_t train_freq;
  bool train_freq_in_episodes; // Needs n_envs == 1.
  int64_t gradient_steps;      // -1: one for each transition just collected.
  size_t lag;                  // Rounds by which the acting weights trail the learner's.
  size_t n_steps;              // Rewards in a return.
  size_t frame_stack;          // Observations that the networks see at once; 0 counts as 1.
  double learning_rate;
  bool learning_rate_falls; // Linearly to 0 over the run.
  double gamma, tau;
  rl_layers policy_layers; // DQN's network, or the actor.
  rl_layers critic_layers;
  bool tanh;           // Otherwise ReLU.
  bool cnn;            // CnnPolicy, whose layers follow
  size_t features_dim; // this many features.
  nn_precision precision;
  rl_normalizing normalize;
  uint64_t eval_episodes;

  uint64_t schedule_timesteps;                  // The length of the schedules; 0 for `n_timesteps`.
  uint64_t eval_freq, n_eval_episodes;          // Evaluation while training; never if the first is 0.
  uint64_t checkpoint_freq, checkpoint_seconds; // With both 0, checkpoints are spaced by what they cost.
  bool checkpoints;

  bool prioritized_replay; // Named as in SB3's forerunner, Stable Baselines.
  double prioritized_replay_alpha, prioritized_replay_beta0, prioritized_replay_eps;
  uint64_t prioritized_replay_beta_iters; // Steps in which beta reaches 1; 0 for the whole run.
  size_t priority_lag;                    // Updates by which priorities come back late.

  uint64_t target_update_interval; // DQN, in steps; SAC, in updates.
  double exploration_fraction, exploration_initial_eps, exploration_final_eps, max_grad_norm;
  bool double_q, dueling;

  rl_noise noise_type; // DDPG, TD3 and SAC
  double noise_std;
  size_t n_critics;

  uint64_t policy_delay; // TD3
  double target_policy_noise, target_noise_clip;

  double ent_coef; // SAC. The first value, if it is learned.
  bool ent_coef_learned;
  double target_entropy; // NaN for minus the floats of an action.
  rl_sde sde;
} rl_config;

// What a continuous action is clipped to, before its noise and its tanh.
static inline float rl_mean_limit(const rl_config *config) {
  return config->sde.used && config->sde.clip_mean > 0 ? (float)config->sde.clip_mean : INFINITY;
}

// The name of the run's algorithm, whether built in or a user's.
const char *rl_config_algorithm(const rl_config *config);

static inline uint64_t rl_schedule_steps(const rl_config *config) {
  return config->schedule_timesteps ? config->schedule_timesteps : config->n_timesteps;
}

// What an agent needs to know of its environment.
typedef struct rl_sizes {
  size_t observation;     // Floats, or the 32-bit words that one frame of a picture fills.
  size_t action;          // Floats in one action: 1 when it is discrete.
  size_t choices;         // 0 when actions are continuous.
  levada_picture picture; // One frame; zeros when observations are floats.
} rl_sizes;

static inline size_t rl_picture_bytes(levada_picture picture) {
  return picture.channels * picture.height * picture.width;
}

// The random streams of a seed. Environment `i` draws from STREAM_ENV + i.
enum { STREAM_WEIGHTS, STREAM_ACT, STREAM_STORE, STREAM_EVAL, STREAM_ENV };

#endif
