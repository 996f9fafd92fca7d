"""From discovery to an effect: how much does a degree add to income, in the 1996 election study?"""

from pathlib import Path

import pandas as pd

import ci_plugins as cp

frame = pd.read_csv(Path(__file__).with_name("election.csv"))

print("With no background knowledge:")
print(cp.effect_confidence_set(frame, "education", "income", contrast=("school", "degree")))

print("\nKnowing that age and schooling come first, and the vote last:")
found = cp.discover(frame, tiers=[["age"], ["education"], ["income", "town_size", "ideology", "party"], ["vote"]])
effect = found.effect("education", "income", contrast=("school", "degree"))
print(found, effect, sep="\n\n")
effect.plot("effect.png")
