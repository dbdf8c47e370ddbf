# DQN's presets, in the format of RL Baselines3 Zoo. An environment without one gets Stable-Baselines3's defaults.
# All figures but CartPole's, Catch's and five of LunarLander's are the zoo's
# (https://github.com/DLR-RM/rl-baselines3-zoo; MIT, copyright 2019 Antonin Raffin).

# Our own, from a search for reliability. The buffer holds only the last few episodes and the rate falls to zero, so the
# run ends on a settled policy.
CartPole-v1:
  n_timesteps: 60000
  net_arch: [32, 256]
  activation_fn: tanh
  learning_rate: lin_0.016
  batch_size: 96
  gamma: 0.99
  buffer_size: 800
  learning_starts: 1000
  train_freq: 6
  gradient_steps: 1
  target_update_interval: 60
  exploration_fraction: 0.08
  exploration_final_eps: 0.01

Acrobot-v1: &acrobot
  n_timesteps: 100000
  net_arch: [256, 256]
  learning_rate: 0.00063
  batch_size: 128
  gamma: 0.99
  buffer_size: 50000
  learning_starts: 0
  train_freq: 4
  gradient_steps: -1
  target_update_interval: 250
  exploration_fraction: 0.12
  exploration_final_eps: 0.1

# The zoo's are those of Acrobot, with which a seed may end on a return below 0. These changes halve the updates.
LunarLander-v3:
  <<: *acrobot
  learning_rate: lin_0.001
  gradient_steps: 2
  n_steps: 3
  double_q: true
  dueling: true

MountainCar-v0:
  n_timesteps: 120000
  net_arch: [256, 256]
  learning_rate: 0.004
  batch_size: 128
  gamma: 0.98
  buffer_size: 10000
  learning_starts: 1000
  train_freq: 16
  gradient_steps: 8
  target_update_interval: 600
  exploration_fraction: 0.2
  exploration_final_eps: 0.07

Catch-v0:
  policy: CnnPolicy
  n_timesteps: 3000
  features_dim: 64
  learning_rate: lin_0.002
  gamma: 0.9
  buffer_size: 3000
  learning_starts: 200
  train_freq: 4
  target_update_interval: 100
  exploration_fraction: 0.3
  exploration_final_eps: 0.1

atari:
  env_wrapper: AtariWrapper
  frame_stack: 4
  policy: CnnPolicy
  n_timesteps: 10000000
  buffer_size: 100000
  learning_rate: 0.0001
  batch_size: 32
  learning_starts: 100000
  target_update_interval: 1000
  train_freq: 4
  gradient_steps: 1
  exploration_fraction: 0.1
  exploration_final_eps: 0.01
