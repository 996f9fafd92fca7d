"""Conditional independence tests for causal discovery. Importing registers them with causal-learn."""

from ci_plugins.errors import CIPluginsError, CIPluginsWarning
from ci_plugins.independence.base import IndependenceTest, register
from ci_plugins.independence.crt import ModelXCRT
from ci_plugins.models.laws import JointGaussian, KnownLaw
from ci_plugins.independence.regression import RegressionCI
from ci_plugins.independence.result import CIResult
from ci_plugins.search.discover import discover
from ci_plugins.search.discovery import Discovery

__all__ = ["CIPluginsError", "CIPluginsWarning", "CIResult", "IndependenceTest", "RegressionCI", "register", "ModelXCRT", "KnownLaw", "JointGaussian", "discover", "Discovery"]
