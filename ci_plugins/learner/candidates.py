"""The terms that a round looks at, each with the bar that its gain must pass."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations, combinations_with_replacement
from typing import NamedTuple

import numpy as np

from ci_plugins.learner import screen
from ci_plugins.learner.admission import bar, relief
from ci_plugins.learner.features import Feature, Step, product
from ci_plugins.learner.fit import Fit
from ci_plugins.learner.inputs import Axis, Levels
from ci_plugins.learner.screen import Residuals, Sums, Term

type Factors = tuple[Feature, ...]

_SLACK = 1.3  # a term's gain over its screened one, as a rule at most. Twice that, once the fit has terms
_MOST_CANDIDATES = 20
_MOST_PARENTS = 8  # from the latest terms, and as many from the conditions
_MOST_FACTORS = 3
_MOST_LINES_IN_TRIPLES = 6


class Candidate(NamedTuple):
    term: Term
    bar: float


class _Offer(NamedTuple):
    margin: float
    bar: float
    terms: Callable[[], Iterable[Term]]


class Screening:
    """One round's search. A screened gain is rough, and so counts `slack` times."""

    def __init__(self, fit: Fit, residuals: Residuals, latest: Sequence[Term], n_needed: int) -> None:
        self.fit, self.residuals, self.n_terms = fit, residuals, len(latest)
        self.slack, self.relief = _SLACK * (2 if latest else 1), relief(len(latest) + n_needed)
        self.dof, self.derived = len(residuals.scores), _derived(latest)
        own = [(own.line,) for own in fit.numbers] + [(flag,) for own in fit.inputs for flag in own.flags]
        self.parents = [(), *self.derived, *[factors for factors in own if factors not in self.derived][:_MOST_PARENTS]]
        self.values = np.array([np.ones(fit.n_rows), *(product(own).values for own in self.parents[1:])])

    def candidates(self, axes: Sequence[Axis], least_gain: float) -> Iterator[Candidate]:
        """None, unless some term promises `least_gain`."""
        labels = [own.levels for own in self.fit.inputs if own.levels and own.levels.size > 2]
        offers = [*self._products()]
        if axes or labels:
            bins = [own.bins for own in axes] + [own.codes.values for own in labels]
            sizes = [len(own.knots) for own in axes] + [own.size for own in labels]
            sums, end = Sums.of(self.residuals, self.values, bins, sizes), sum(sizes[: len(axes)])
            offers += self._shapes(axes, sums.part(slice(end))) if axes else ()
            for levels in labels:
                offers += self._tables(levels, sums.part(slice(end, end := end + levels.size)), len(labels))
        if all(own.margin + own.bar < least_gain for own in offers):
            return
        for offer in sorted(offers, key=lambda own: -own.margin)[:_MOST_CANDIDATES]:
            yield from (Candidate(term, offer.bar) for term in offer.terms())

    def _products(self) -> Iterator[_Offer]:
        """A line times another, or times two others. Later rounds and larger labels are left to the bins."""
        tabled = {line for own in self.fit.inputs if own.flags[1:] for line in own.lines}
        lines = sorted(self.fit.lines, key=tabled.__contains__)
        size, n_plain = len(lines), len(lines) - len(tabled)
        if not n_plain or (self.n_terms > 2 * size and size <= _MOST_PARENTS):
            return
        firsts: list[tuple[int, ...]] = [(j,) for j in range(size)]
        firsts += combinations_with_replacement(range(n_plain if n_plain <= _MOST_LINES_IN_TRIPLES else 0), 2)
        rows = np.array([product([lines[j] for j in own]).values for own in firsts])
        gains = screen.product_gains(self.residuals, rows, rows[:n_plain])
        gains *= np.array([own[0] for own in firsts])[:, None] >= np.arange(n_plain)  # each product once
        bars = np.full((len(rows), 1), bar(self.dof, gains.size))
        bars[:size] = bar(self.dof, (size + 1) * n_plain // 2)
        yield from self._offers(gains * self.slack, bars, lambda j, k: [Term(tuple(lines[m] for m in (*firsts[j], k)))])

    def _shapes(self, axes: Sequence[Axis], sums: Sums) -> Iterator[_Offer]:
        gains, numbers = screen.shape_gains(sums, len(axes))
        bars = np.full((len(self.parents), 1), bar(self.dof, len(sums.scores) * len(self.parents)))
        bars[0] = bar(self.dof, len(sums.scores))

        def terms(a: int, p: int, stretch: int) -> Iterator[Term]:
            return screen.shaped(self.residuals, self.parents[p], self.values[p], axes[a], numbers[a, p, stretch])

        return self._offers(gains * self.slack, bars, terms)

    def _tables(self, levels: Levels, sums: Sums, n_labels: int) -> Iterator[_Offer]:
        """A table spends a degree of freedom on each level, but only once."""
        gains, counts = screen.level_gains(sums)
        bars = [
            bar(
                1 if (parent, levels) in self.fit.tables else count,
                self.dof * n_labels * (len(counts) if parent else 1),
            )
            for parent, count in zip(self.parents, counts.tolist())
        ]

        def terms(k: int, p: int) -> list[Term]:
            squares = np.bincount(levels.codes.values, self.fit.span.weighted(self.values[p] ** 2))
            return [screen.tabled(self.parents[p], levels, sums.scores[:, k, p], squares)]

        return self._offers(gains * self.slack**0.5, np.array(bars), terms)

    def _offers(self, gains: np.ndarray, bars: np.ndarray, terms: Callable[..., Iterable[Term]]) -> Iterator[_Offer]:
        if (margins := gains - bars).max() <= -self.relief:
            return
        margins, bars = margins.round(5).ravel(), np.broadcast_to(bars, gains.shape)
        best = np.flatnonzero(margins > -self.relief)
        best = best[np.argsort(-margins[best], kind="stable")[:_MOST_CANDIDATES]]
        for margin, *at in zip(margins[best].tolist(), *(own.tolist() for own in np.unravel_index(best, gains.shape))):
            yield _Offer(margin, bars[*at], partial(terms, *at))


def _derived(latest: Collection[Term]) -> list[Factors]:
    """Parents from the latest terms: each itself, on the other side of its step, and without one of its factors."""
    found: dict[Factors, None] = {}
    for factors in (own.factors for own in latest if own.levels is None):
        if len(found) >= _MOST_PARENTS:
            break
        if len(factors) < _MOST_FACTORS:
            found[factors] = None
            if isinstance(step := factors[-1].rule, Step):
                found[*factors[:-1], replace(step, is_above=not step.is_above).feature()] = None
        found.update(dict.fromkeys(combinations(factors, len(factors) - 1) if factors[1:] else ()))
    return list(found)[:_MOST_PARENTS]
