"""A DataFrame, an array or a file becomes typed columns, and a sample of their rows."""

from ci_plugins.table.column import Column, Kind
from ci_plugins.table.diagnosis import Finding, diagnose
from ci_plugins.table.frames import as_frame
from ci_plugins.table.names import Key, Names
from ci_plugins.table.sample import Positions, Sample
from ci_plugins.table.table import Table, Types

__all__ = ["Column", "Finding", "Key", "Kind", "Names", "Positions", "Sample", "Table", "Types", "as_frame", "diagnose"]
