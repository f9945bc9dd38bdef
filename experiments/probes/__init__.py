"""Measurements of jaxpinn. Each public function that returns a dict can be a cell."""
