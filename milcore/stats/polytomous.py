"""How well the risks of several classes tell them apart."""

from collections.abc import Callable

import numpy as np
from scipy.special import roots_sh_legendre

from milcore.stats.discrimination import running_total
from milcore.stats.estimate import ratio


def discrimination_index(codes: np.ndarray, risks: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Prepare the polytomous discrimination index of Van Calster et al. (2012), over the classes present.

    Draw one case of each class, and one of the classes: the index is the chance that this class's own case
    has the highest risk of it. Cases that tie for the highest share the point.

    `codes` are (cases,) columns of `risks`, which is (cases, classes). The result maps bootstrap weights
    (resamples, cases) to (resamples,), with NaN where a class was not drawn.

    No set of cases is listed. If a case outranks a share bⱼ of class j and ties with a share tⱼ, then with
    ties broken by a uniform x it wins with probability ∫ ∏ⱼ (bⱼ + tⱼ x) dx. That is a polynomial, which
    Gauss and Legendre's rule integrates exactly.
    """
    members = {code: np.flatnonzero(codes == code) for code in np.unique(codes)}
    contests = []
    for code, own in members.items():
        column, standings = risks[:, code], []
        for others in (cases[column[cases].argsort()] for cases in members.values() if cases is not own):
            below, up_to = (column[others].searchsorted(column[own], side) for side in ("left", "right"))
            standings.append((others, below, up_to))
        ties = sum(below < up_to for _, below, up_to in standings)
        contests.append((own, standings, roots_sh_legendre(np.max(ties) // 2 + 1)))

    def statistic(weights: np.ndarray) -> np.ndarray:
        total = np.zeros(len(weights))
        for own, standings, (nodes, node_weights) in contests:
            wins = np.ones((len(nodes), len(weights), len(own)))
            for others, below, up_to in standings:
                running = running_total(weights[:, others])
                shares = ratio(running, running[:, -1:])
                lower = shares[:, below]
                wins *= lower + np.multiply.outer(nodes, shares[:, up_to] - lower)
            drawn = weights[:, own]
            total += ratio(np.vecdot(drawn, np.tensordot(node_weights, wins, 1)), drawn.sum(axis=1))
        return total / len(contests)

    return statistic


def conditional_risk(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Compute the risk of one class, given that a case is of it or of the other. Two risks of 0 give ½."""
    return np.nan_to_num(ratio(own, own + other), nan=0.5)
