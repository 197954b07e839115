"""This package beside its peers on the CPU."""

from functools import cache, partial

import numpy as np

import mce_envs
from benchmarks.speed import compiled, peer_games, workloads
from benchmarks.speed.races import Race, race_table
from benchmarks.speed.tables import Table
from benchmarks.speed.timing import Job
from mce_envs.games import parallel_roads


def momaland(n: int) -> Job:
    from momaland.envs.beach import mobeach_v0

    env = mobeach_v0.parallel_env(num_agents=n, num_timesteps=workloads.ENDLESS)
    return workloads.parallel_steps(env)


def _sb3(n_games: int) -> Job:
    env = mce_envs.sb3_vec_env(parallel_roads(), n_games, max_cycles=workloads.ENDLESS)
    return workloads.vector_steps(env, env.num_envs)


def _supersuit(n_games: int) -> Job:
    import supersuit

    env = mce_envs.parallel_env(parallel_roads(), max_cycles=workloads.ENDLESS)
    env = supersuit.pettingzoo_env_to_vec_env_v1(env)
    env = supersuit.concat_vec_envs_v1(env, n_games, base_class="stable_baselines3")
    return workloads.vector_steps(env, env.num_envs)


@cache
def _vmas(worlds: int = 10_000) -> Job:
    import vmas

    env = vmas.make_env("simple_spread", worlds, device="cpu", seed=0)
    actions = [env.get_random_actions() for _ in range(7)]
    return workloads.stepping(env.step, actions, worlds * env.n_agents)


def _profile(n: int) -> np.ndarray:
    return np.random.default_rng(0).dirichlet(np.ones(10), n)


def _ne_gap(n: int) -> Job:
    return Job(partial(mce_envs.metrics.ne_gap, parallel_roads(n), _profile(n)))


def _gambit(n: int) -> Job:
    profile = peer_games.gambit_profile(peer_games.road_costs(parallel_roads(n)), _profile(n))
    # Gambit keeps a profile's payoffs once it has them, so each call gets a fresh profile.
    return Job(lambda: profile.game.mixed_strategy_profile(_profile(n).tolist()).max_regret())


def _fp(n: int, rounds: int = 500) -> Job:
    game, every_round = parallel_roads(n), range(1, rounds + 1)
    return Job(lambda: mce_envs.play(game, "fp", rounds, at=every_round), rounds)


def _quantecon(n: int) -> Job:
    model = peer_games.quantecon_fictitious_play(peer_games.road_costs(parallel_roads(n)))
    return Job(partial(model.play, tuple(_profile(n))))


def _beside_momaland(game: str, n: int, target: float | None) -> Race:
    ours = partial(workloads.pettingzoo_steps, n, game)
    return Race(f"PettingZoo, `{game}`, {n:,}", "MOMAland", target, ours, partial(momaland, n))


def _beside_vmas(
    engine: str, n_games: int, n: int, target: float | None, changing: bool = False
) -> Race:
    name = f"`batch_env`, {workloads.ENGINES[engine]}, {n_games:,}×{n:,}"
    game = workloads.changing_roads if changing else parallel_roads
    return Race(
        name + ", scenario" * changing,
        "VMAS",
        target,
        lambda: workloads.batch_steps(game(n), n_games, engine),
        _vmas,
    )


def _beside_supersuit(n_games: int, target: float | None) -> Race:
    jobs = partial(_sb3, n_games), partial(_supersuit, n_games)
    return Race(f"`sb3_vec_env`, {n_games}×100", "SuperSuit", target, *jobs)


def _beside_quantecon(n: int, target: float | None) -> Race:
    return Race(
        f"FP round, {n} players", "QuantEcon", target, partial(_fp, n), partial(_quantecon, n)
    )


def measure() -> Table:
    rollouts = (
        partial(compiled.functional, 30_000, "cpu", "float64"),
        partial(compiled.simple_spread, 30_000, "cpu"),
    )
    return race_table(
        [
            _beside_momaland("parallel_roads", 4, None),
            _beside_momaland("parallel_roads", 100, 3),
            _beside_momaland("parallel_roads", 1_000, 7),
            _beside_momaland("beach", 100, 1.5),
            _beside_momaland("beach", 1_000, 2),
            _beside_momaland("beach", 10_000, 2),
            _beside_vmas("numpy", 256, 100, 3),
            _beside_vmas("jax", 256, 100, 10),
            _beside_vmas("jax", 256, 100, 10, changing=True),
            Race("`functional_env`, 300×100", "JaxMARL", None, *rollouts),
            _beside_supersuit(8, 5),
            _beside_quantecon(2, None),
            _beside_quantecon(8, 1_000),
        ]
    )


def other_sizes() -> Table:
    shapes = [(625, 40), (2_500, 40), (1_000, 100), (10, 10_000)]
    return race_table(
        [
            *(_beside_momaland("parallel_roads", n, 5) for n in (10_000, 100_000)),
            _beside_momaland("beach", 3_000, 2),
            *(_beside_vmas("jax", *shape, 10) for shape in shapes),
            _beside_vmas("jax", 1_000, 100, 10, changing=True),
            _beside_vmas("jax", 10_000, 3, None),
            _beside_supersuit(1, None),
        ]
    )


def gambit() -> Table:
    jobs = partial(_ne_gap, 200), partial(_gambit, 200)
    return race_table([Race("`ne_gap`, 200 players", "Gambit's `max_regret`", 10_000, *jobs)])
