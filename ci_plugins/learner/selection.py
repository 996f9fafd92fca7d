"""Forward selection of terms, after MARS (Friedman, 1991), for all responses at once.

A term that any response needs goes into the fit of each (Belloni, Chernozhukov and Hansen, 2014). So one that is left
out is faint in all, and what it adds to the product of two residuals is fainter still.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ci_plugins.learner.admission import admitted, bar, clustered_noise
from ci_plugins.learner.axes import Axes
from ci_plugins.learner.candidates import Candidate, Screening
from ci_plugins.learner.features import Feature, Step, product
from ci_plugins.learner.fit import Fit
from ci_plugins.learner.inputs import Axis, natural_spline
from ci_plugins.learner.screen import Residuals, Term
from ci_plugins.learner.tilt import moved
from ci_plugins.numerics.projector import TRUSTED_PIVOT, trusted_whitening

_MOST_DIRECTIONS = 2  # of a label
_MOST_SPLINES = 8
_MOST_ROUNDS = 16
_MOST_CELLS = 80_000_000  # features times rows
_ROWS_PER_TERM = 4
_HIGH_STEP = 0.7  # in residual standard deviations
_IMMATERIAL = 0.25  # a change in a z-score
_LEAST_ALIGNED = 0.25  # of the most that a round's terms could have moved it
_ROUNDS_TO_COME = 3  # all later rounds together move it less than so many times the last one
_SMALL_SHARE = 0.05  # of a variance, for power


def learned(
    fit: Fit,
    ends: Sequence[np.ndarray],
    left: Sequence[np.ndarray] = (),
    beyond_doubt: float = math.inf,
    jointly: bool = False,
) -> Fit:
    """The fit with the terms that the `ends` need, each a number's one row or a label's indicators.

    `left` are their residuals, if those are at hand. It stops after a round with no term that would have passed as
    the first, or one that could hardly have moved the z-score of the ends' product, or not to under `beyond_doubt`.

    Gains take the ends' residuals to be uncorrelated, as a test's null does. That pulls any correlation a little
    towards 0, so for an estimate they are whitened `jointly`.
    """
    if fit.is_saturated:
        return fit
    selection = _Selection(fit, ends, left or [fit.residuals(own) for own in ends], jointly)
    for _ in range(_MOST_ROUNDS):
        variances, z_scores = selection.variances(), selection.z_scores()
        material = max((np.linalg.norm(z_scores) - beyond_doubt) / _ROUNDS_TO_COME, _IMMATERIAL)
        if not selection.add_terms(material * math.sqrt(selection.n_units) / 2):
            break
        shares, after = np.maximum(1 - selection.variances() / variances, 0.0), selection.z_scores()
        at_most = math.sqrt(fit.n_rows * shares[0] * shares[-1])
        at_least = at_most * (_LEAST_ALIGNED if ends[1:] else 1)  # a lone end's partner is unknown
        change = max(np.linalg.norm(after - z_scores) / math.sqrt(after.size), at_least)
        is_settled = _ROUNDS_TO_COME * change < np.linalg.norm(after) - beyond_doubt
        if is_settled or (change < _IMMATERIAL and shares.max() < _SMALL_SHARE):
            break
    return selection.fit


def needed_curves(fit: Fit, observed: np.ndarray, left: np.ndarray) -> int:
    """A start's free curves count as terms, if together they pass the bar."""
    span, n_curves = fit.span, len(fit.span.features) - fit.n_linear
    if not (n_curves and fit.is_start):
        return 0
    overlaps = span.overlaps(span.weighted(observed))[:, len(span.leading(fit.n_linear).whitening) :]
    shares = overlaps**2 / (np.sum(span.weighted(left) * left, axis=1, keepdims=True) + 1e-300)
    gain = min(own.n_units for own in fit.inputs) * shares.sum()
    return n_curves if gain > bar(shares.size, len(fit.inputs) * _MOST_SPLINES) else 0


class _Selection:
    def __init__(self, fit: Fit, ends: Sequence[np.ndarray], left: Sequence[np.ndarray], jointly: bool) -> None:
        directions = list(map(_leading, ends, left))
        self.observed, self.left = (np.concatenate(parts) for parts in zip(*directions))
        self.fit, self.owners = fit, np.array([k for k, (own, _) in enumerate(directions) for _ in own])
        self.are_together = (self.owners[:, None] == self.owners) | jointly
        self.firsts = np.searchsorted(self.owners, np.arange(len(ends)))
        self.axes = Axes(self.observed[self.firsts])
        self.gram = fit.span.weighted(self.left) @ self.left.T
        self.curved: set[Feature] = set()
        self.latest: list[Term] = []
        self.high_steps: list[tuple[Term, np.ndarray]] = []  # of the last round, with their heights in the responses
        self.n_weighted = fit.n_rows if fit.span.weights is None else np.count_nonzero(fit.span.weights)
        self.n_units = self.n_weighted if fit.clusters is None else int(np.count_nonzero(np.bincount(fit.clusters)))
        self.n_needed = needed_curves(fit, self.observed, self.left)

    def variances(self) -> np.ndarray:
        return np.bincount(self.owners, self.gram.diagonal()) + 1e-300

    def z_scores(self) -> np.ndarray:
        """Roughly, of the first end's products with the last one's."""
        scale = np.sqrt(self.gram.diagonal()) + 1e-150
        across = (self.gram / scale / scale[:, None])[self.owners == 0][:, self.owners == self.owners[-1]]
        return across * math.sqrt(self.n_units)

    def add_terms(self, least_gain: float) -> bool:
        """One round, if some term promises `least_gain`. True if another is called for."""
        fit, span = self.fit, self.fit.span
        n_spare = self.n_weighted - span.rank - sum(levels.size for _, levels in fit.tables)
        room = min(n_spare // _ROWS_PER_TERM - len(self.latest), _MOST_CELLS // fit.n_rows - len(span.features))
        whitening = trusted_whitening(self.gram * self.are_together / max(n_spare, 1), 1e-6)
        if room < 1 or not len(whitening):
            return False
        scores = span.weighted(whitening @ self.left)
        squares = scores * scores
        usual = squares.sum(axis=1) / span.totals.sum()
        residuals = Residuals(scores, (squares.mean(axis=0) + span.weighted(usual.mean())) / 2)
        screening = Screening(fit, residuals, self.latest, self.n_needed)
        axes = self.axes(fit, self.left[self.firsts], not self.latest)
        if not (candidates := [*self._moved_steps(whitening), *screening.candidates(axes, least_gain)]):
            return False

        candidates += self._curves(axes)
        features = [product(own.term.factors) for own in candidates]
        rows = span.swept([own.values for own in features])
        weighted = span.weighted(rows)
        overlaps, gram = span.overlaps(weighted), weighted @ rows.T
        left = gram - overlaps @ overlaps.T
        if fit.clusters is None:
            noise = (rows * rows) @ squares.T / (gram.diagonal()[:, None] + 1e-300)
        else:
            added = span.less(rows.copy(), overlaps @ span.whitening)
            noise = clustered_noise(added, scores, span.weights, fit.clusters, len(self.latest) + len(fit.inputs))
        noise = np.maximum(noise, np.maximum(usual, 1.0))
        floors, bars = 100 * TRUSTED_PIVOT * gram.diagonal() + 1e-12, np.array([own.bar for own in candidates])
        chosen, added, margin = admitted(
            left, floors, rows @ scores.T, noise, bars, int(room), len(self.latest) + self.n_needed
        )
        if not len(chosen):
            return False

        terms, rows = [candidates[k].term for k in chosen], rows[chosen]
        span = span.extended([features[k] for k in chosen], rows, overlaps[chosen], added)
        slopes = span.weighted(self.left) @ rows.T @ added.T @ span.whitening[-len(chosen) :]
        self.gram = span.weighted(span.less(self.left, slopes)) @ self.left.T
        self._note(replace(fit, span=span), terms, slopes[:, -len(chosen) :].T)
        return margin > 0

    def _note(self, fit: Fit, terms: list[Term], heights: np.ndarray) -> None:
        tables = dict.fromkeys([*fit.tables, *((own.factors[:-1], own.levels) for own in terms if own.levels)])
        lines, features = set(self.fit.lines), fit.span.features[-len(terms) :]
        smooth = [feature for feature, term in zip(features, terms) if lines.issuperset(term.factors)]
        self.fit = replace(fit, smooth=[*fit.smooth, *smooth], is_start=False, tables=tuple(tables))
        self.latest = terms + self.latest
        are_high = heights**2 @ (self.n_weighted / (self.gram.diagonal() + 1e-150)) > _HIGH_STEP**2
        self.high_steps = [
            (term, own)
            for term, own, is_high in zip(terms, heights, are_high)
            if is_high and any(isinstance(factor.rule, Step) for factor in term.factors)
        ][:2]

    def _moved_steps(self, whitening: np.ndarray) -> Iterator[Candidate]:
        smooth = self.fit.smooth if self.fit.mixes_inputs else ()
        for term, heights in self.high_steps:
            white = whitening @ heights
            size = white @ white + 1e-300
            along = (white @ whitening) @ self.left / size
            for k, factor in enumerate(term.factors):
                if isinstance(factor.rule, Step):
                    others = term.factors[:k] + term.factors[k + 1 :]
                    parent = product(others).values if others else np.ones(len(along))
                    shares = factor.values + along * parent / (parent * parent + 1e-9)
                    weights = self.fit.span.weighted(parent * parent * size)
                    for step, dof in moved(factor.rule, shares, weights, smooth):
                        yield Candidate(Term((*others, step.feature())), bar(len(white) + dof // 2, 1))

    def _curves(self, axes: Sequence[Axis]) -> Iterator[Candidate]:
        """Splines, once for each axis that has got a hat: straight pieces would leave a little of a curve all over."""
        alone = (own.factors[0] for own in self.latest if len(own.factors) == 1 and own.levels is None)
        bent = {own.inputs[0] for own in alone if own.inputs and not isinstance(own.rule, Step)}
        if 0 < self.n_needed < _MOST_SPLINES / 2 * len(self.fit.numbers):  # there was room for too few
            bent.update(own.line for own in self.fit.numbers[:_MOST_SPLINES])
        for axis in (own for own in axes if own.feature in bent - self.curved):
            self.curved.add(axis.feature)
            count = min(len(axis.knots) // 4 + 1, _MOST_SPLINES)
            knots, step = np.linspace(axis.knots[1], axis.knots[-2], count, retstep=True)
            for knot in knots.tolist() if step > 0 else ():
                spline = Feature.of(partial(natural_spline, knot, step), axis.feature)
                yield Candidate(Term((spline,)), bar(len(self.left), len(knots)))


def _leading(observed: np.ndarray, left: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An end and its residuals, in the directions that the conditions say most about, the best first."""
    if len(observed) == 1:
        return observed, left
    fitted = observed - left
    fitted -= fitted.mean(axis=1, keepdims=True)
    directions = np.linalg.eigh(fitted @ fitted.T)[1].T[: -_MOST_DIRECTIONS - 1 : -1]
    directions *= np.sign(directions.sum(axis=1, keepdims=True) + 1e-9)
    return directions @ observed, directions @ left
