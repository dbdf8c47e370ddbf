# DDPG's presets, in the format of RL Baselines3 Zoo. An environment without one gets Stable-Baselines3's defaults.
# The figures are the zoo's (https://github.com/DLR-RM/rl-baselines3-zoo; MIT, copyright 2019 Antonin Raffin).

Pendulum-v1:
  n_timesteps: 20000
  net_arch: [400, 300]
  learning_rate: 0.001
  gamma: 0.98
  buffer_size: 200000
  learning_starts: 10000
  noise_type: normal
  noise_std: 0.1

MountainCarContinuous-v0:
  n_timesteps: 300000
  net_arch: [400, 300]
  learning_rate: 0.001
  noise_type: ornstein-uhlenbeck
  noise_std: 0.5
