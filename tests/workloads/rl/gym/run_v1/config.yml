# Written by Levada 0.1.0. Give this file to --config to repeat the run.
format_version: 1
algorithm: dqn
environment: "lab:Spaces-v0"
seed: 1
n_timesteps: 200
n_envs: 1
learning_rate: 0.0001
buffer_size: 1000000
learning_starts: 100
batch_size: 32
tau: 1.0
gamma: 0.99
train_freq: 4
gradient_steps: 1
lag: 0
n_steps: 1
frame_stack: 1
prioritized_replay: false
prioritized_replay_alpha: 0.6
prioritized_replay_beta0: 0.4
prioritized_replay_beta_iters: null
prioritized_replay_eps: 1.0e-06
priority_lag: 0
double_q: false
dueling: false
target_update_interval: 10000
exploration_fraction: 0.1
exploration_initial_eps: 1.0
exploration_final_eps: 0.05
max_grad_norm: 10.0
net_arch: [2]
activation_fn: relu
normalize: false
precision: fp32
eval_episodes: 10
env_timeout: 60.0
env_kwargs:
  "sees": ["speed", "mode"]
spaces:
  "observation[mode]": "Discrete of shape (), 4 values from 0"
  "observation[speed]": "Box of shape (2, 3)"
  "action": "Discrete, 3 values from -1"
