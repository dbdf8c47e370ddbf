# DDPG's presets, in the format of RL Baselines3 Zoo. An environment without one gets Stable-Baselines3's defaults.
# The figures are the zoo's (https://github.com/DLR-RM/rl-baselines3-zoo; MIT, copyright 2019 Antonin Raffin).

Pendulum-v1: &pendulum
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

LunarLanderContinuous-v3: {<<: *pendulum, n_timesteps: 300000}
BipedalWalker-v3: {<<: *pendulum, n_timesteps: 1000000}

# The zoo lists MuJoCo's -v4 tasks, whose figures serve for -v5 too.
HalfCheetah-v4: &mujoco
  n_timesteps: 1000000
  learning_starts: 10000
  noise_type: normal
  noise_std: 0.1
HalfCheetah-v5: *mujoco
Ant-v4: *mujoco
Ant-v5: *mujoco
Hopper-v4: *mujoco
Hopper-v5: *mujoco
Walker2d-v4: *mujoco
Walker2d-v5: *mujoco
Humanoid-v4: &humanoid {<<: *mujoco, n_timesteps: 2000000}
Humanoid-v5: *humanoid
Swimmer-v4: &swimmer {<<: *mujoco, gamma: 0.9999}
Swimmer-v5: *swimmer
