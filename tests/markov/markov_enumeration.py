"""Small Markov games, and their values by listing every joint path and deterministic policy."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mce_envs.games import MarkovCongestionGame


@dataclass
class Known:
    """The arguments of a game, in full shapes, and what follows from its definition alone."""

    transitions: np.ndarray
    costs: list
    start: np.ndarray
    horizon: int
    n_players: list
    rewards: np.ndarray
    resources: np.ndarray

    def game(self, **changed):
        arguments = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return MarkovCongestionGame(**arguments | changed)

    @property
    def population_of(self):
        return np.repeat(range(len(self.n_players)), self.n_players)

    @property
    def shape(self):
        return self.rewards.shape[1:]

    def cost(self, resource, load):
        if resource < 0:
            return 0.0
        cost = self.costs[resource]
        return cost(load) if callable(cost) else np.polynomial.Polynomial(cost)(load)

    def reward(self, player, t, state, action, others):
        """`others` lists the resources that the other players use."""
        resource = self.resources[state, action]
        own = self.rewards[self.population_of[player], t, state, action]
        return own - self.cost(resource, 1 + list(others).count(resource))

    @cached_property
    def paths(self):
        """The states and the actions of every path of one player, each (paths, horizon)."""
        horizon, n_states, m = self.shape
        steps = itertools.product(range(n_states), range(m))
        return np.array(list(itertools.product(steps, repeat=horizon))).transpose(2, 0, 1)

    def path_probabilities(self, player, policy):
        states, actions = self.paths
        moves = self.transitions[states[:, :-1], actions[:, :-1], states[:, 1:]].prod(axis=1)
        choices = policy[np.arange(self.horizon), states, actions].prod(axis=1)
        return self.start[self.population_of[player], states[:, 0]] * moves * choices

    @cached_property
    def returns(self):
        """Each player's return for every joint path, (n, paths, ..., paths)."""
        n, (states, actions) = sum(self.n_players), self.paths
        joint = np.indices((len(states),) * n)
        costs = [[self.cost(r, k) for k in range(1, n + 1)] for r in [*range(len(self.costs)), -1]]
        returns = np.zeros(joint.shape)
        for t, i in itertools.product(range(self.horizon), range(n)):
            s, a = states[joint, t], actions[joint, t]
            used = self.resources[s, a]
            paid = np.array(costs)[used[i], (used == used[i]).sum(axis=0) - 1]
            returns[i] += self.rewards[self.population_of[i], t, s[i], a[i]] - paid
        return returns

    def by_own_path(self, player, distributions):
        """The expected return of each path of `player`, given every player's paths."""
        returns = np.moveaxis(self.returns[player], player, 0)
        for other in reversed(range(len(distributions))):
            if other != player:
                returns = returns @ distributions[other]
        return returns

    def deterministic_policies(self):
        horizon, n_states, m = self.shape
        actions = np.array(list(itertools.product(range(m), repeat=horizon * n_states)))
        return np.eye(m)[actions].reshape(-1, *self.shape)

    def per_player(self, policy):
        tables = policy.reshape(-1, *self.shape)
        if len(tables) == sum(self.n_players):
            return tables
        return tables[self.population_of % len(tables)]

    def values(self, policy, against_centroids=False):
        """Each player's return, and that of its best deterministic policy."""
        own = np.array([self.path_probabilities(*x) for x in enumerate(self.per_player(policy))])
        others = own
        if against_centroids:
            others = [own[self.population_of == p].mean(axis=0) for p in self.population_of]
        returns, best = [], []
        for i in range(len(own)):
            by_path = self.by_own_path(i, others)
            returns.append(own[i] @ by_path)
            deviations = [self.path_probabilities(i, x) for x in self.deterministic_policies()]
            best.append((deviations @ by_path).max())
        return np.array(returns), np.array(best)

    def occupancy(self, player, policy):
        table, (states, actions) = np.zeros(self.shape), self.paths
        probabilities = self.path_probabilities(player, policy)[:, None]
        np.add.at(table, (np.arange(self.horizon), states, actions), probabilities)
        return table

    def hindsight_regret(self, states, actions):
        """By plain recursion, for one play's `states` and `actions`, (horizon, n)."""
        _, n_states, m = self.shape
        used = self.resources[states, actions]

        def q(i, t, s, a):
            now = self.reward(i, t, s, a, np.delete(used[t], i))
            if t + 1 == self.horizon:
                return now
            return now + self.transitions[s, a] @ [best(i, t + 1, x) for x in range(n_states)]

        def best(i, t, s):
            return max(q(i, t, s, a) for a in range(m))

        steps = itertools.product(range(states.shape[1]), range(self.horizon))
        regrets = [
            best(i, t, states[t, i]) - q(i, t, states[t, i], actions[t, i]) for i, t in steps
        ]
        return sum(regrets) / states.shape[1]


def random_game(seed, n_players=(2, 1), tabulated=False, shape=(2, 3, 2)):
    """Return a game with sparse transitions, and resources by action, of which some are none."""
    rng, (horizon, n_states, m) = np.random.default_rng(seed), shape
    transitions = rng.dirichlet(np.ones(n_states), (n_states, m))
    transitions *= (transitions > 0.2) | (transitions == transitions.max(axis=-1, keepdims=True))
    scale = rng.uniform(1, 2)
    functions = [np.sqrt, lambda k: scale * np.cos(k), np.sqrt, [0.5, 1]]
    return Known(
        transitions / transitions.sum(axis=-1, keepdims=True),
        functions if tabulated else rng.normal(size=(4, 4)).tolist(),
        rng.dirichlet(np.ones(n_states), len(n_players)),
        horizon,
        list(n_players),
        rng.normal(size=(len(n_players), *shape)),
        rng.integers(-1, 4, (n_states, m)),
    )


def random_policy(known, *leading, seed=0):
    horizon, n_states, m = known.shape
    return np.random.default_rng(seed).dirichlet(np.ones(m), (*leading, horizon, n_states))


def uniform_policy(game):
    return np.full((game.horizon, game.n_states, game.n_actions), 1 / game.n_actions)
