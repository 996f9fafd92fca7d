"""A DataFrame or an array becomes typed columns."""

from ci_plugins.table.column import Column, Kind
from ci_plugins.table.diagnosis import Finding, diagnose
from ci_plugins.table.table import Key, Names, Table, Types, as_frame

__all__ = ["Column", "Finding", "Key", "Kind", "Names", "Table", "Types", "as_frame", "diagnose"]
