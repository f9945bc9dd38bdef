"""Trial functions: networks, their tangents and series, with their derivatives."""
