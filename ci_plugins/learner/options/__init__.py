"""What `learner=` may be: "spline", "linear", or the user's estimators."""
