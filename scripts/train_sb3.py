"""Trains Stable-Baselines3's PPO on a registered `PlantEnv`, with no adapter but its own normalising wrapper.

    pip install stable-baselines3 "packages/homeostat-sim[gym]"
    python scripts/train_sb3.py

It needs PyTorch, so the tests do not run it.
"""

import gymnasium
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize

import homeostat_sim.gym  # noqa: F401

NAME = "homeostat/QuadrupleTank-v0"

if __name__ == "__main__":
    torch.set_num_threads(1)
    check_env(gymnasium.make(NAME).unwrapped)
    envs = VecNormalize(make_vec_env(NAME, n_envs=8, seed=0))
    agent = sb3.PPO("MlpPolicy", envs, n_steps=120, batch_size=240, learning_rate=1e-3, gamma=0.95, seed=0)
    for _ in range(5):
        total, _ = evaluate_policy(agent, envs, n_eval_episodes=8)
        print(
            f"Stable-Baselines3 {sb3.__version__}, after {agent.num_timesteps:,} steps: return {total:.0f}", flush=True
        )
        agent.learn(15_360, reset_num_timesteps=False)
    print(f"After {agent.num_timesteps:,} steps: return {evaluate_policy(agent, envs, n_eval_episodes=8)[0]:.0f}")
