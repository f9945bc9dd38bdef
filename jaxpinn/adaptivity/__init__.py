"""Controllers, which say what to refine, and the refinements themselves."""
