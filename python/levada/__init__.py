"""DQN, DDPG, TD3 and SAC, in place of Stable-Baselines3's."""
