"""Where the residual is taken: drawing, scoring and selecting points."""
