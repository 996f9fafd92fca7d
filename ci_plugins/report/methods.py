"""A search's settings, and a paragraph of methods that a paper could quote."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ci_plugins.report.effect import names_text
from ci_plugins.report.summary import TITLES
from ci_plugins.search.run import Search
from ci_plugins.search.strength import MOST_ROWS

_MOST_LISTED = 100
_SEARCHES = {
    "order": "a search over orders of the columns, after BOSS (Andrews et al., 2023), in which a penalised score "
    "proposes a graph and a test of conditional independence decides each edge",
    "pc": "the PC-stable algorithm (Colombo and Maathuis, 2014), with each collider decided by the separating set "
    "of the largest p-value (Ramsey, 2016)",
    "fci": "the FCI algorithm, with Zhang's rules of orientation",
}
_TESTS = {
    "model_x_crt": "the model-X conditional randomization test (Candès, Fan, Janson and Lv, 2018)",
    "regression_ci": "a likelihood-ratio test between nested regressions",
    "e_value": "a test by e-values",
    "shift_crt": "a conditional randomization test, corrected for the shift to a target population",
}


class Methods(NamedTuple):
    search: Search
    tier_names: Sequence[str]
    test_name: str
    test_options: Mapping[str, Any]
    seed: int
    n_rows: int
    has_missing_cells: bool
    corrects_missing: bool
    roles: Mapping[str, object]  # the columns of clusters and weights
    is_weighted: bool
    n_clusters: int  # 0 if the rows are not clustered
    versions: Mapping[str, str]

    def paragraph(self) -> str:
        return " ".join(self._sentences())

    def settings(self) -> Iterator[tuple[str, str]]:
        search, knowledge = self.search, self.search.knowledge
        yield "Search", TITLES[search.algorithm]
        yield "Test", self.test_name
        yield from ((name, _option_text(value)) for name, value in self.test_options.items() if value is not None)
        yield from ((role, str(name)) for role, name in self.roles.items() if name is not None)
        yield "alpha", f"{search.alpha:g}"
        yield "max_depth", "no limit" if search.max_depth is None else str(search.max_depth)
        yield "seed", str(self.seed)
        for number in np.unique(knowledge.tier[~np.isnan(knowledge.tier)]).astype(int):
            title = f"Tier {number + 1}" + (f": {self.tier_names[number]}" if self.tier_names else "")
            yield title, names_text((search.names[j] for j in np.flatnonzero(knowledge.tier == number)), _MOST_LISTED)
        forbidden = knowledge.forbidden.copy()
        forbidden[:, list(knowledge.roots)] = forbidden[list(knowledge.sinks)] = False
        for title, members in (("Roots", knowledge.roots), ("Sinks", knowledge.sinks)):
            if members:
                yield title, names_text((search.names[j] for j in sorted(members)), _MOST_LISTED)
        for title, matrix in (("Required", knowledge.required), ("Forbidden", forbidden)):
            if pairs := [f"{search.names[a]} → {search.names[b]}" for a, b in np.argwhere(matrix) if a != b]:
                yield title, names_text(pairs, _MOST_LISTED)

    def _sentences(self) -> Iterator[str]:
        search, knowledge = self.search, self.search.knowledge
        start = (
            ", starting from the edges of an order search" if search.allows_hidden_causes and search.uses_scores else ""
        )
        yield (
            f"A causal graph of {len(search.names):,} columns was estimated from {self.n_rows:,} rows with ci-plugins "
            f"{self.versions['ci-plugins']}, by {_SEARCHES[search.algorithm]}{start}."
        )
        test = _TESTS.get(self.test_name, f"the test {self.test_name}")
        yield f"Conditional independence was judged at α = {search.alpha:g} by {test}."
        if search.max_depth is not None:
            yield f"The search for separating sets stopped at a size of {search.max_depth}."
        if self.has_missing_cells:
            yield "Each test and each strength used the rows that are complete in its own columns."
        if self.corrects_missing:
            yield "A dependence that missing cells could have made was retested with inverse-probability weights."
        if self.has_missing_cells and search.uses_scores:
            yield "The score, which only proposes edges, filled in the missing cells."
        if self.is_weighted:
            yield "Every fit and test used the sampling weights."
        if self.n_clusters:
            yield f"The rows fell into {self.n_clusters:,} clusters, and variances were the jackknife's over those."
        if (knowledge.barred | knowledge.required).any():
            yield "Background knowledge, listed with the settings, was taken as true."
        if search.allows_hidden_causes:
            yield "The method allows hidden common causes, and assumes no selection bias, no feedback,"
        else:
            yield "The method assumes no hidden common causes, no selection bias, no feedback,"
        yield "and no effects that cancel exactly."
        yield "An edge's p-value is the largest among the sets that failed to separate its ends."
        yield "It is not corrected for the search."
        yield (
            "Its strength is a partial correlation given the other parents, widened to curves and to categorical "
            "columns, with skewed numbers on normal scores."
        )
        if self.n_rows > MOST_ROWS:
            yield f"Each strength used at most {MOST_ROWS:,} rows, drawn at random."
        if self.test_name == "shift_crt":
            yield "The graph is the target's, but signs and strengths describe the source's rows."


def _option_text(value: Any) -> str:
    """A table or a law is only named: its cells do not belong in a report."""
    is_brief = isinstance(value, str | int | float) or hasattr(value, "get_params")
    return str(value) if is_brief else f"given ({type(value).__name__})"
