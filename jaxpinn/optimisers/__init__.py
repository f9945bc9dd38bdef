"""Adam, L-BFGS and Gauss-Newton, which all minimise the squared norm of one residual vector."""
