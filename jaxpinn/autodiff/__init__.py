"""Jets and expressions, and what a traced function reveals."""
