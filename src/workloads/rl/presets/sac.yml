# SAC's presets, in the format of RL Baselines3 Zoo. An environment without one gets Stable-Baselines3's defaults.
# The figures are the zoo's (https://github.com/DLR-RM/rl-baselines3-zoo; MIT, copyright 2019 Antonin Raffin).

Pendulum-v1:
  n_timesteps: 20000
  learning_rate: 0.001

LunarLanderContinuous-v3: &lander
  n_timesteps: 500000
  net_arch: [400, 300]
  learning_rate: lin_0.00073
  tau: 0.01
  learning_starts: 10000

MountainCarContinuous-v0:
  n_timesteps: 50000
  net_arch: [64, 64]
  buffer_size: 50000
  batch_size: 512
  ent_coef: 0.1
  train_freq: 32
  gradient_steps: 32
  gamma: 0.9999
  tau: 0.01
  learning_starts: 0
  use_sde: true
  log_std_init: -3.67

BipedalWalker-v3:
  n_timesteps: 500000
  net_arch: [400, 300]
  learning_rate: 0.00073
  buffer_size: 300000
  gamma: 0.98
  tau: 0.02
  train_freq: 64
  gradient_steps: 64
  learning_starts: 10000
  use_sde: true

BipedalWalkerHardcore-v3:
  <<: *lander
  n_timesteps: 10000000
  ent_coef: 0.005

HalfCheetah-v4: &robot
  n_timesteps: 1000000
  learning_starts: 10000
HalfCheetah-v5: *robot
Ant-v4: *robot
Ant-v5: *robot
Hopper-v4: *robot
Hopper-v5: *robot
Walker2d-v4: *robot
Walker2d-v5: *robot

Humanoid-v4: &humanoid
  <<: *robot
  n_timesteps: 2000000
Humanoid-v5: *humanoid

Swimmer-v4: &swimmer
  <<: *robot
  gamma: 0.999
Swimmer-v5: *swimmer
