# TD3's presets, in the format of RL Baselines3 Zoo. An environment without one gets Stable-Baselines3's defaults.
# The figures are the zoo's (https://github.com/DLR-RM/rl-baselines3-zoo; MIT, copyright 2019 Antonin Raffin).

Pendulum-v1: &short
  n_timesteps: 20000
  gamma: 0.98
  buffer_size: 200000
  learning_starts: 10000
  noise_type: normal
  noise_std: 0.1

MountainCarContinuous-v0:
  n_timesteps: 300000
  noise_type: ornstein-uhlenbeck
  noise_std: 0.5

LunarLanderContinuous-v3:
  <<: *short
  n_timesteps: 300000

BipedalWalker-v3:
  <<: *short
  n_timesteps: 1000000

BipedalWalkerHardcore-v3:
  n_timesteps: 10000000
  learning_rate: lin_0.0007
  learning_starts: 10000
  noise_type: normal
  noise_std: 0.1

HalfCheetah-v4: &robot
  n_timesteps: 1000000
  learning_starts: 10000
  noise_type: normal
  noise_std: 0.1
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
  gamma: 0.9999
Swimmer-v5: *swimmer
