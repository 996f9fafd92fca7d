"""Conditional independence tests for causal discovery. Importing registers them with causal-learn."""

from ci_plugins.api.discover import discover
from ci_plugins.api.discovery import Discovery
from ci_plugins.api.effect_sets import EffectSet, effect_confidence_set, effect_confidence_sets
from ci_plugins.api.graph_check import GraphCheck, check_graph
from ci_plugins.api.monitor import SequentialTest
from ci_plugins.api.shift_crt import ShiftCorrectedCRT
from ci_plugins.errors import CIPluginsError, CIPluginsWarning
from ci_plugins.independence.anytime.e_value import EValueCI
from ci_plugins.independence.base import IndependenceTest, register
from ci_plugins.independence.crt.crt import ModelXCRT
from ci_plugins.independence.regression.regression_ci import RegressionCI
from ci_plugins.independence.result import CIResult
from ci_plugins.laws.known import JointGaussian, KnownLaw
from ci_plugins.table.files import read_table

__all__ = [
    "CIPluginsError",
    "CIPluginsWarning",
    "CIResult",
    "IndependenceTest",
    "RegressionCI",
    "register",
    "EffectSet",
    "effect_confidence_set",
    "effect_confidence_sets",
    "ShiftCorrectedCRT",
    "EValueCI",
    "SequentialTest",
    "ModelXCRT",
    "KnownLaw",
    "JointGaussian",
    "discover",
    "Discovery",
    "check_graph",
    "GraphCheck",
    "read_table",
]
