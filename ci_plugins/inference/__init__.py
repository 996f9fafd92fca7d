"""From row scores to a statistic and its tail, whichever model made the scores."""
