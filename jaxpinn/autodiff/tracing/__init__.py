"""Users' functions as jaxprs, and what those reveal that no sample of their values would."""
