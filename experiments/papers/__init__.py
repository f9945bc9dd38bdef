"""What the drivers of the two papers share."""
