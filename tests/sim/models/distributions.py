"""Distributions, each as its cumulative function, and the test that a sample follows one."""

import math

import torch


def uniform(low, high):
    return lambda x: ((x - low) / (high - low)).clamp(0, 1)


def normal(mean, deviation):
    return lambda x: torch.special.ndtr((x - mean) / deviation)


def exponential(rate):
    return lambda x: 1 - torch.exp(-rate * x.clamp(min=0))


def weighted(weights, first=0):
    """The integers from `first` on, with these probabilities."""
    return lambda x: sum(weight * (x >= value).double() for value, weight in enumerate(weights, first))


def integers(low, high):
    return weighted([1 / (high - low)] * (high - low), low)


def bernoulli(probability):
    return weighted([1 - probability, probability])


def assert_follows(sample, cumulative):
    """By the Dvoretzky-Kiefer-Wolfowitz bound, a true sample fails once in 10,000 seeds."""
    values, counts = sample.cpu().double().unique(return_counts=True)
    shares = counts / len(sample)
    up_to, below = cumulative(values), cumulative(values.nextafter(torch.tensor(-math.inf)))
    distance = max((shares.cumsum(0) - up_to).abs().max(), (shares.cumsum(0) - shares - below).abs().max())
    assert distance < math.sqrt(math.log(2 / 1e-4) / (2 * len(sample)))
    assert cumulative(values + 1e-3).gt(cumulative(values - 1e-3)).all(), "a value has no probability"
