"""Each rule as its source states it. Nothing here uses the package.

A rule maps a `Replay` and the joint actions so far, (t, n), to the next probabilities, (n, m).
"""

import itertools

import numpy as np


class Replay:
    """An enumerated game, with u_i(a, y_-i) listed for every joint action y."""

    def __init__(self, known):
        self.known, self.n, self.m = known, known.n, known.m
        self.joint = np.array(list(itertools.product(range(self.m), repeat=self.n)))
        self.listed = np.array([known.deviations(tuple(y)) for y in self.joint])
        self.unit = np.eye(self.m)

    def deviations(self, past):
        return self.listed[np.ravel_multi_index(past.T, (self.m,) * self.n)]

    def rewards(self, past):
        return (self.deviations(past) * self.unit[past]).sum(axis=-1)

    def regrets(self, past):
        return self.deviations(past) - self.rewards(past)[..., None]

    def probabilities(self, profile):
        return profile[np.arange(self.n), self.joint].prod(axis=1)

    def expected(self, profile):
        return np.tensordot(self.probabilities(profile), self.listed, 1)


def normalised(weights):
    return weights / weights.sum(axis=-1, keepdims=True)


def best(values):
    return normalised(values >= values.max(axis=-1, keepdims=True) - 1e-9)


def logit(values):
    return normalised(np.exp(values - values.max(axis=-1, keepdims=True)))


def mean(rows, newest_weight=None):
    if newest_weight is None:
        return rows.mean(axis=0)
    weights = (1 - newest_weight) ** np.arange(len(rows))[::-1]
    weights[1:] *= newest_weight
    return np.tensordot(weights, rows, 1)


def sometimes(probability, move, stay):
    probability = np.reshape(probability, (-1, 1))
    return probability * move + (1 - probability) * stay


def fp(game, past):
    return best(game.expected(mean(game.unit[past])))


def sampled_fp_of_two(game, past):
    probabilities = game.probabilities(mean(game.unit[past]))
    return np.tensordot(
        np.outer(probabilities, probabilities), best(game.listed[:, None] + game.listed), 2
    )


def adaptive_play(game, past, memory, samples):
    recent = game.deviations(past[-memory:])
    subsets = list(itertools.combinations(range(len(recent)), min(samples, len(recent))))
    return best(recent[subsets].sum(axis=1)).mean(axis=0)


def ecfp(game, past, smoothing=None, step_size=None, willingness=1):
    payoffs = game.expected(game.known.centroid_profile(mean(game.unit[past], step_size)))
    reply = logit(payoffs / smoothing) if smoothing else best(payoffs)
    return sometimes(willingness, reply, game.unit[past[-1]])


def local_centroids(weights, played):
    """Dynamic average consensus on one-hot actions (t, n, m), with a dense matrix of weights."""
    frequencies = played.cumsum(axis=0) / np.arange(1, len(played) + 1)[:, None, None]
    estimates = 0
    for change in np.diff(frequencies, axis=0, prepend=0):
        estimates = weights @ (estimates + change)
    return normalised(estimates.clip(0))


def ecfp_on_a_path_of_three(game, past):
    weights = np.array([[2, 1, 0], [1, 1, 1], [0, 1, 2]]) / 3
    estimates = local_centroids(weights, game.unit[past])
    return best(np.array([game.expected(np.tile(h, (3, 1)))[i] for i, h in enumerate(estimates)]))


def default_willingness(game, past, forgetting):
    deviations = game.deviations(past)
    means = np.array([mean(deviations[: t + 1], forgetting) for t in range(len(past))])
    own = means[-1, np.arange(game.n), past[-1]]
    gain, room = means[-1].max(axis=1) - own, means.max(axis=(0, 2)) - own
    return np.clip(0.5 * gain / room.clip(1e-9) / len(past) ** 0.5, min(1 / game.n, 0.5), 0.5)


def jsfp(game, past, willingness, forgetting):
    replies, stay = best(mean(game.deviations(past), forgetting)), game.unit[past[-1]]
    probability = willingness or default_willingness(game, past, forgetting)
    return sometimes(probability * ((replies * stay).sum(axis=1) == 0), replies, stay)


def _by_weight(game, past, weights, willingness):
    stay, total = game.unit[past[-1]], weights.sum(axis=1, keepdims=True)
    return sometimes(willingness * (total[:, 0] > 0), weights / total.clip(1e-300), stay)


def better_reply(game, past, willingness):
    return _by_weight(game, past, 1.0 * (game.regrets(past)[-1] > 1e-9), willingness)


def regret_matching(game, past, memory=None, willingness=1):
    regrets = mean(game.regrets(past[-(memory or len(past)) :]))
    probability = willingness or default_willingness(game, past, 1)
    return _by_weight(game, past, regrets * (regrets > 1e-9), probability)


def regret_matching_plus(game, past, plus=True, predictive=False):
    totals, strategy = 0, np.full((game.n, game.m), 1 / game.m)
    for t, payoffs in enumerate(game.deviations(past), 1):
        regrets = payoffs - (strategy * payoffs).sum(axis=1, keepdims=True)
        totals = (totals + regrets).clip(0 if plus else -np.inf)
        weights = totals + regrets * predictive
        strategy = _by_weight(game, past[:t], weights * (weights > 1e-9), 1)
    return strategy


def proportional(game, past, rate=0.4, scale=None, forgetting=1):
    deviations = game.deviations(past)
    means = np.array([mean(deviations[: t + 1], forgetting) for t in range(len(past))])
    gains = (means[-1] - means[-1, np.arange(game.n), past[-1], None]).clip(0)
    scale = scale or np.ptp(means, axis=2).max(axis=0).clip(1e-9)
    return _by_weight(game, past, gains, np.minimum(rate * gains.max(axis=1) / scale, 0.9))


def log_linear(game, past, beta=None):
    deviations, t = game.deviations(past), len(past)
    if beta is None:
        beta = t**0.5 / np.ptp(deviations, axis=2).mean(axis=0).clip(1e-9)[:, None]
    return sometimes(1 / min(t + 1, game.n), logit(beta * deviations[-1]), game.unit[past[-1]])


def hedge(game, past, learning_rate, optimistic=False):
    payoffs = game.deviations(past)
    return logit(learning_rate * (payoffs.sum(axis=0) + optimistic * payoffs[-1]))


def adahedge(game, past, optimistic=False):
    def mix(losses, gaps):
        rate, lowest = np.log(game.m) / gaps.clip(1e-12), losses.min(axis=1, keepdims=True)
        weights = np.exp(-rate * (losses - lowest))
        return normalised(weights), lowest - np.log(weights.mean(axis=1, keepdims=True)) / rate

    losses, gaps = np.zeros((game.n, game.m)), np.zeros((game.n, 1))
    for loss in -game.deviations(past):
        weights, before = mix(losses, gaps)
        losses = losses + loss
        mix_loss = mix(losses, gaps)[1] - before
        gaps = gaps + ((weights * loss).sum(axis=1, keepdims=True) - mix_loss).clip(0)
    return mix(losses + optimistic * loss, gaps)[0]


def exp3(game, past, bounds=(np.inf, -np.inf)):
    losses, probabilities, (low, high) = 0, np.full((game.n, game.m), 1 / game.m), bounds
    for t, (y, rewards) in enumerate(zip(past, game.rewards(past), strict=True), 2):
        low, high = np.minimum(low, rewards), np.maximum(high, rewards)
        losses += (
            game.unit[y] * ((high - rewards) / (high - low).clip(1e-9))[:, None] / probabilities
        )
        probabilities = logit(-np.sqrt(np.log(game.m) / (game.m * t)) * losses)
    return probabilities


def q_learning(game, past, step_size, exploration):
    rewards = game.rewards(past)
    values = np.tile(rewards[0][:, None], game.m)
    for y, reward in zip(past, rewards, strict=True):
        values += step_size * game.unit[y] * (reward[:, None] - values)
    probability = exploration or np.sqrt(game.m / (game.m + len(past)))
    return sometimes(probability, 1 / game.m, best(values))


def simple_experimentation(game, past, exploration):
    rewards = game.rewards(past)
    usual, baseline = past[0].copy(), rewards[0].copy()
    for t, i in itertools.product(range(1, len(past)), range(game.n)):
        if past[t, i] == usual[i] or rewards[t, i] > baseline[i] + 1e-9:
            usual[i], baseline[i] = past[t, i], rewards[t, i]
    return sometimes(exploration, 1 / game.m, game.unit[usual])


def aspiration(game, past, c, k, level):
    costs = -game.rewards(past)
    level = costs[0] - abs(costs[0]) / 2 if level is None else np.full(game.n, level)
    for t, cost in enumerate(costs, 1):
        level = np.where(level == 0, cost - abs(cost) / 2, level)
        leaves = np.clip(c * (cost - level) / (abs(cost) + 1e-300) / t**0.5, 0, 0.5)[:, None]
        level = level + k * (np.minimum(cost, level + abs(level)) - level)
    last = game.unit[past[-1]]
    return (1 - leaves) * last + leaves * (1 - last) / (game.m - 1)
