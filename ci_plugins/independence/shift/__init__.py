"""Independence in a target population that lacks some columns, from a source that has them all."""
