"""Sets of marks as bits behave as the sets do."""

import itertools
from random import Random

from opspec.testing.cases.marks import Numbering, pairs_among


def random_sets():
    random = Random(0)
    return [frozenset(random.sample([*"abcdefgh", (1, 2), None], random.randrange(7))) for _ in range(30)]


def test_bits_give_back_their_marks():
    numbering = Numbering()
    for first, second in itertools.combinations(random_sets(), 2):
        assert numbering.marks(numbering.bits(*first) & ~numbering.bits(*second)) == first - second


def test_two_sets_share_the_pairs_of_the_marks_that_they_share():
    numbering = Numbering()
    for first, second in itertools.product(random_sets(), repeat=2):
        shared = pairs_among(numbering.bits(*first)) & pairs_among(numbering.bits(*second))
        assert shared.bit_count() == len(list(itertools.combinations(first & second, 2)))
