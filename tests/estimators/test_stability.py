"""Growth rates against dispersion relations."""

import numpy as np
import pytest

from jaxpinn.estimators.stability import exponents

K = 3.0


@pytest.mark.parametrize(
    ("slopes", "roots"),
    [
        ({(0, 1): 1, (2, 0): -0.1, (0, 0): -2}, [2 - 0.1 * K**2]),  # reaction and diffusion
        ({(0, 2): 1, (2, 0): -4}, [-2j * K, 2j * K]),  # a string
        ({(2, 0): 1}, []),  # nothing moves
        # u_t = −v_x, where v = −u_x has no time of its own
        ({(0, 1): [[1, 0], [0, 0]], (1, 0): [[0, 1], [1, 0]], (0, 0): [[0, 0], [0, 1]]}, [-(K**2)]),
    ],
)
def test_the_roots_of_the_symbol(slopes, roots):
    matrices = {index: np.atleast_2d(slope) for index, slope in slopes.items()}
    found = exponents(matrices, 1, np.array([K, 0]))
    np.testing.assert_allclose(sorted(found, key=np.imag), roots, atol=1e-12)
