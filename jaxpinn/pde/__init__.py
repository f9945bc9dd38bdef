"""What the user states: the equation, its conditions, constants and data."""
