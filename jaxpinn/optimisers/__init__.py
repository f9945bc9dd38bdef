"""Interchangeable optimisers. Each file's `build(recipe)` returns a `descent.Optimiser`."""
