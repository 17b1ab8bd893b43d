"""Whether any of several simple facts about the bags gives their outcome away, with one rate of false alarms.

Bags are compared only within a stratum, such as a centre. Each bag is scored by a rule that was fitted
without its patient. The test shuffles whole patients' outcomes, and sets each fact against the strongest of
all in each shuffle (Westfall and Young's max-T), so it holds however few the patients or alike the facts.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.special import logit

from milcore.stats.estimate import Estimate, wald

WORTH_A_WARNING = 0.6
"""A weaker link than this AUROC can be certain in a large cohort, and still explain little."""
_SHUFFLES, _SHUFFLES_OF_MANY, _MANY_BAGS = 999, 199, 10_000
_SHUFFLED_AT_ONCE = 250_000  # outcomes
_SMALLEST_GROUP = 5
_STEPS = 5


@dataclass(frozen=True, eq=False)
class Fact:
    values: np.ndarray
    """A number for each bag, or NaN."""
    ordered: bool
    """If not, equal numbers only mark a group."""


@dataclass(frozen=True, eq=False)
class Link:
    auroc: Estimate
    """Cross-validated, over pairs of bags within a stratum. What is no better than chance is 0.5."""
    bags: np.ndarray
    """The places of those that it was measured on."""
    terms: np.ndarray
    """(bags, terms): what the fact and the strata say, for a regression to adjust for."""
    clear: bool = False


@dataclass(frozen=True, eq=False)
class Outcomes:
    """A value for each bag in each array. Patients and strata are numbered from 0."""

    labels: np.ndarray
    patients: np.ndarray
    strata: np.ndarray

    def part(self, bags: np.ndarray) -> "Outcomes":
        return Outcomes(self.labels[bags], _codes(self.patients[bags]), _codes(self.strata[bags]))

    def auroc(self, scores: np.ndarray, groups: np.ndarray | None = None) -> Estimate:
        """Compute it within strata, with an interval by patient. Two bags of one of the `groups` tie."""
        won, pairs = self.wins(scores, groups)
        value = won.sum() / pairs.sum()
        influences = np.bincount(self.patients, won - value * pairs) / (pairs.sum() / 2)
        result = wald(value, float(np.linalg.norm(influences)))
        if not result.se:
            return Estimate(result.estimate)
        return replace(result, lower=max(result.lower or 0, 0), upper=min(result.upper or 1, 1))

    def wins(self, scores: np.ndarray, groups: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Count for each bag the pairs that are ranked correctly, and all of its pairs."""
        won, pairs = _wins(self.labels, scores, self.strata)
        if groups is None:
            return won, pairs
        own_won, own_pairs = _wins(self.labels, scores, groups)
        return won - own_won + own_pairs / 2, pairs


def find_links(outcomes: Outcomes, facts: Sequence[Fact], *, false_alarms: float) -> list[Link | None]:
    """Measure each fact, or give None if it tells no two bags apart.

    If no fact has a bearing on the outcome, `false_alarms` is at most the chance that any is called clear.
    """
    places = [_comparable(outcomes, fact) for fact in facts]
    tested = {number: bags for number, bags in enumerate(places) if len(bags)}
    links = {number: _link(outcomes, facts[number], bags) for number, bags in tested.items()}
    if strong := [number for number, link in links.items() if (link.auroc.estimate or 0) >= WORTH_A_WARNING]:
        contrasts = [_contrasts(outcomes, facts[number], bags) for number, bags in tested.items()]
        p_values = dict(zip(tested, _adjusted_p_values(outcomes, contrasts), strict=True))
        links |= {number: replace(links[number], clear=p_values[number] <= false_alarms) for number in strong}
    return [links.get(number) for number in range(len(facts))]


def standings(values: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Give the share of its stratum that lies below each value, with ties counting half."""
    keys = _keys(strata, values)
    below, count = _below(keys, np.sort(keys), strata)
    return below / count


def _codes(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_inverse=True)[1]


def _keys(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Give integers that sort by group and then by value."""
    return groups * len(values) + _codes(values)


def _below(keys: np.ndarray, others: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Count, among the sorted `others` of each key's group, those below it, and all of them."""
    start, end = (others.searchsorted((groups + step) * len(keys)) for step in (0, 1))
    return (others.searchsorted(keys) + others.searchsorted(keys, "right")) / 2 - start, end - start


def _wins(labels: np.ndarray, scores: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    keys = _keys(groups, scores)
    (negatives_below, negatives), (positives_below, positives) = (
        _below(keys, np.sort(keys[labels == label]), groups) for label in (0, 1)
    )
    return np.where(labels, negatives_below, positives - positives_below), np.where(
        labels, negatives, positives
    )


def _sums(groups: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
    """Give each bag its group's sum, or without `values` its size."""
    return np.bincount(groups, values)[groups]


def _comparable(outcomes: Outcomes, fact: Fact) -> np.ndarray:
    """Find the bags whose fact is known, in the strata where both it and the outcome vary."""
    known = np.flatnonzero(~np.isnan(fact.values))
    strata = outcomes.strata[known]
    alike = (_sums(_codes(_keys(strata, values[known]))) for values in (fact.values, outcomes.labels))
    return known[np.maximum(*alike) < _sums(strata)]


def _link(outcomes: Outcomes, fact: Fact, bags: np.ndarray) -> Link:
    part, values = outcomes.part(bags), fact.values[bags]
    groups = _codes(_keys(part.strata, values))
    if fact.ordered:
        trend = (standings(values, part.strata) - 0.5) * _directions(part, values)
        scores, ties = trend, None
        groups = _codes(_keys(part.strata, np.floor(standings(values, part.strata) * _STEPS)))
    else:
        trend, scores, ties = np.zeros(len(bags)), _rates_of_others(part, groups), groups
    auroc = part.auroc(scores, ties)
    if (auroc.estimate or 0) >= WORTH_A_WARNING:
        return Link(auroc, bags, _terms(part, trend, groups))
    # What holds in only some strata is lost in the average, so those in which it stands out are taken alone.
    won, pairs = (_sums(part.strata, counts) for counts in part.wins(scores, ties))
    chance = np.sqrt((_sums(part.strata) + 1) / (6 * pairs))
    if (strong := won / pairs >= np.maximum(WORTH_A_WARNING, 0.5 + 3 * chance)).any():
        return _link(outcomes, fact, bags[strong])
    return Link(Estimate(max(auroc.estimate or 0, 0.5)), bags, _terms(part, trend, groups))


def _directions(outcomes: Outcomes, values: np.ndarray) -> np.ndarray:
    """Say whether the outcome rises or falls among other patients: those of the stratum, and a little all."""
    labels, strata = outcomes.labels, outcomes.strata
    products = (standings(values, strata) - 0.5) * (labels - _sums(strata, labels) / _sums(strata))
    own = _sums(outcomes.patients, products)
    return np.sign(_sums(strata, products) - own + (products.sum() - own) / (strata.max() + 1))


def _rates_of_others(outcomes: Outcomes, groups: np.ndarray) -> np.ndarray:
    """Give the event rate of each bag's group without its patient, and with one imagined average bag."""
    labels, own = outcomes.labels, _codes(_keys(groups, outcomes.patients))
    average = _sums(outcomes.strata, labels) / _sums(outcomes.strata)
    return (_sums(groups, labels) - _sums(own, labels) + average) / (_sums(groups) - _sums(own) + 1)


def _terms(outcomes: Outcomes, trend: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Rates without a bag's own patient would betray its outcome here, so small groups are merged instead."""
    patients = _sums(groups, 1 / _sums(_codes(_keys(groups, outcomes.patients))))
    merged = _codes(_keys(outcomes.strata, np.where(patients.round() < _SMALLEST_GROUP, -1, groups)))
    rates = (
        (_sums(within, outcomes.labels) + 0.5) / (_sums(within) + 1) for within in (outcomes.strata, merged)
    )
    return np.column_stack([trend, *map(logit, rates)])


def _contrasts(outcomes: Outcomes, fact: Fact, bags: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
    """Give rows and signs. The signed squares of `rows @ outcomes` sum to what the fact explains."""
    strata, values = _codes(outcomes.strata[bags]), fact.values[bags]

    def rows(groups: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
        unit = weights / np.sqrt(_sums(groups, weights**2))
        return sparse.csr_array((unit, (groups, bags)), (groups.max() + 1, len(outcomes.labels)))

    if fact.ordered:
        return rows(strata, standings(values, strata) - 0.5), np.ones(strata.max() + 1)
    parts = [rows(groups, np.ones(len(bags))) for groups in (_codes(_keys(strata, values)), strata)]
    return sparse.vstack(parts, "csr"), np.repeat([1.0, -1.0], [part.shape[0] for part in parts])


def _adjusted_p_values(
    outcomes: Outcomes, contrasts: Sequence[tuple[sparse.csr_array, np.ndarray]]
) -> np.ndarray:
    explained = np.hstack(
        [[signs @ (rows @ labels) ** 2 for rows, signs in contrasts] for labels in _shuffles(outcomes)]
    )
    # A sum of squares' cube root is nearly normal, so facts with few and with many groups compete fairly.
    roots = np.cbrt(explained.round(9).clip(0))
    standard = (roots - roots.mean(axis=1, keepdims=True)) / roots.std(axis=1, keepdims=True).clip(1e-6)
    return (standard.max(axis=0) >= standard[:, :1]).mean(axis=1)


def _shuffles(outcomes: Outcomes) -> Iterator[np.ndarray]:
    """Yield (bags, shuffles) of outcomes, first the real ones. Patients of a stratum and size swap."""
    labels, patients, random = outcomes.labels.astype(float), outcomes.patients, np.random.default_rng(0)
    yield labels[:, None]
    kinds = _codes(_keys(outcomes.strata, _sums(patients)))
    places = np.lexsort((patients, kinds)).argsort()
    total, step = (
        _SHUFFLES if len(labels) <= _MANY_BAGS else _SHUFFLES_OF_MANY,
        _SHUFFLED_AT_ONCE // len(labels) + 1,
    )
    for done in range(0, total, step):
        count = min(step, total - done)
        ranks = random.permuted(np.tile(np.arange(patients.max() + 1), (count, 1)), axis=1)
        order = (kinds * len(labels) + ranks[:, patients] + random.random((count, len(labels)))).argsort()
        yield labels[order[:, places]].T
