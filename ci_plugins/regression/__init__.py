"""Linear, logistic and log-linear models of one column on others, and the Gram matrix."""
