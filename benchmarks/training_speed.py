"""The speed of recurrent `jax_ippo` on `noisy`, in CPU seconds, compiling included.

taskset -c 0 python benchmarks/training_speed.py sb3   # agent-steps a second, beside RecurrentPPO
taskset -c 0 python benchmarks/training_speed.py jaxmarl JaxMARL/baselines/IPPO/ippo_rnn_mpe.py

The second races JaxMARL's own script, which needs its extra `algs`, to a score of 0.55 on
validation. Each side trains afresh on ever larger budgets, and is timed on the first that passes.
Imports and building the levels are not timed. JaxMARL scores nothing while it trains, so in that
race `jax_ippo` scores only its last checkpoint, and is then timed once more with all ten.
"""

import argparse
import runpy
import time
from collections.abc import Callable
from typing import Any
from unittest import mock

import jax
import numpy as np

import mce_envs
from mce_envs import tasks
from mce_envs.arrays import jax_engine

TASK, GOAL = tasks.get("noisy"), 0.55
BUDGETS = [int(round(500_000 * 2 ** (k / 2), -5)) for k in range(11)]
# The best of JaxMARL's settings that we found on validation; `--set` tries others.
JAXMARL = {
    "LR": 0.01,
    "NUM_ENVS": 2,  # it fails on 1
    "NUM_STEPS": TASK.rounds,
    "FC_DIM_SIZE": 32,
    "GRU_HIDDEN_DIM": 32,
    "UPDATE_EPOCHS": 2,
    "NUM_MINIBATCHES": 8,
    "GAMMA": 0.6,
    "GAE_LAMBDA": 1.0,
    "CLIP_EPS": 0.2,
    "SCALE_CLIP_EPS": False,
    "ENT_COEF": 0.003,
    "VF_COEF": 0.02,
    "MAX_GRAD_NORM": 0.5,
    "ANNEAL_LR": True,
    "ENV_NAME": TASK.id,
}


def timed(trainer: str, budget: int, seed: int) -> tuple[float, tasks.Training]:
    jax.clear_caches()  # so that every training compiles
    jax_engine._recent_programs.clear()
    start = time.process_time()
    training = tasks.train(TASK, trainer, seed, budget, progress=lambda steps, score: None)
    return time.process_time() - start, training


def against_sb3(budget: int, sb3_budget: int, seed: int) -> None:
    tasks.train(TASK, "recurrent_ppo", budget=50_000)  # loads torch
    rates = []
    for trainer, steps in (("jax_ippo", budget), ("recurrent_ppo", sb3_budget or budget)):
        seconds, training = timed(trainer, steps, seed)
        rates.append(training.steps[-1] / seconds)
        print(f"{trainer}: {training.steps[-1]:,} in {seconds:.1f} s, {rates[-1]:,.0f} a second")
    print(f"{rates[0] / rates[1]:.1f} times as many")


def jaxmarl_ippo(script: dict[str, Any], config: dict[str, Any], seed: int) -> tuple[float, float]:
    """Return the seconds of one training by JaxMARL's script, and its policy's score."""
    env = mce_envs.jaxmarl_env(**TASK.options("train") | {"metrics": ()}, precision="float32")
    with mock.patch("jaxmarl.make", return_value=env), mock.patch("wandb.log"):
        jax.clear_caches()
        start = time.process_time()
        result = jax.block_until_ready(jax.jit(script["make_train"](config))(jax.random.key(seed)))
        seconds = time.process_time() - start
    state = result["runner_state"][0][0]

    @jax.jit
    def step(memory: Any, rows: Any) -> tuple[Any, Any]:
        goes_on = np.zeros((1, len(rows)), bool)
        memory, choice, _ = state.apply_fn(state.params, memory, (rows[None], goes_on))
        return choice.probs[0], memory

    def policy(observations: np.ndarray, state: Any) -> tuple[np.ndarray, Any]:
        rows = observations.reshape(-1, observations.shape[-1])
        first = np.zeros((len(rows), config["GRU_HIDDEN_DIM"]), np.float32)
        probabilities, state = step(first if state is None else state, rows)
        return np.reshape(probabilities, (*observations.shape[:2], -1)), state

    return seconds, tasks.evaluate(TASK, policy, "validation", seed).score


def against_jaxmarl(path: str, changes: list[str], budget: int, seed: int) -> None:
    script, n = runpy.run_path(path), TASK.scenario("train").n_players
    config = JAXMARL | mce_envs.specs.parse(":" + ",".join(changes))[1]

    def ours(steps: int) -> tuple[float, float]:
        seconds, training = timed("jax_ippo", steps, seed)
        return seconds, training.scores[-1]

    def race(name: str, train: Callable[[int], tuple[float, float]]) -> int:
        for steps in (x for x in BUDGETS if x <= budget):
            seconds, score = train(steps)
            print(f"{name}: {score:.3f} after {steps:,} agent-steps, {seconds:.1f} s", flush=True)
            if score >= GOAL:
                break
        return steps

    with mock.patch("mce_envs.tasks.compiled._FEWEST_CHECKPOINTS", 1):
        needed = race("jax_ippo", ours)
    print(f"with ten checkpoints: {ours(needed)[0]:.1f} s")
    race("JaxMARL", lambda x: jaxmarl_ippo(script, config | {"TOTAL_TIMESTEPS": x // n}, seed))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--budget", type=int, default=20_000_000)
    parser.add_argument("--seed", type=int, default=0)
    peers = parser.add_subparsers(required=True)
    sb3, jaxmarl = peers.add_parser("sb3"), peers.add_parser("jaxmarl")
    sb3.add_argument("--sb3-budget", type=int, help="a smaller one; SB3's rate is steady")
    sb3.set_defaults(run=against_sb3)
    jaxmarl.add_argument("path")
    jaxmarl.add_argument("--set", dest="changes", action="append", default=[], metavar="KEY=VALUE")
    jaxmarl.set_defaults(run=against_jaxmarl)
    given = vars(parser.parse_args())
    tasks.evaluate(TASK, "random", "validation")  # builds the levels and the anchors
    TASK.scenario("train")
    given.pop("run")(**given)
