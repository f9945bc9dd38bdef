"""Ways to select points. Each file's `build(recipe, candidates, count)` returns a `Sampler`."""
