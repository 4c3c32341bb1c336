"""Series whose delay and dimension are known from the literature. Each is (count, length)."""

from functools import cache

import numpy as np

_TRANSIENT = 1000


def _integrate(flow, state, length, step):
    """The first coordinate, by the classic Runge-Kutta method."""
    samples = []
    for _ in range(_TRANSIENT + length):
        first = flow(*state)
        second = flow(*state + step / 2 * first)
        third = flow(*state + step / 2 * second)
        fourth = flow(*state + step * third)
        state = state + step / 6 * (first + 2 * second + 2 * third + fourth)
        samples.append(state[0])
    return np.array(samples[_TRANSIENT:]).T


def _starts(count):
    return 1 + np.random.default_rng(7).random((3, count))


@cache
def lorenz():
    """Sampled every 0.01."""

    def flow(x, y, z):
        return np.array([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z])

    return _integrate(flow, 5 * _starts(8), 12_000, 0.01)


@cache
def rossler():
    """Sampled every 0.1, which is about 59 times a turn."""

    def flow(x, y, z):
        return np.array([-y - z, x + 0.2 * y, 0.2 + z * (x - 5.7)])

    return _integrate(flow, _starts(2), 4000, 0.1)


def _iterate(step, length):
    samples = [0.1, 0.2]
    for _ in range(_TRANSIENT + length):
        samples.append(step(*samples[-2:]))
    return np.array([samples[-length:]])


def henon():
    return _iterate(lambda before, now: 1 - 1.4 * now**2 + 0.3 * before, 2000)


def logistic():
    return _iterate(lambda before, now: 3.99 * now * (1 - now), 2000)


def sine(period, length=1000):
    return np.sin(2 * np.pi * np.arange(length) / period)


def noisy(x, share):
    """With white noise of this share of the series' deviation."""
    return x + share * x.std() * np.random.default_rng(1).standard_normal(x.shape)
