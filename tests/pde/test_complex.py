"""Complex fields, against closed forms."""

import jax.numpy as jnp
import numpy as np
import pytest

import jaxpinn as jp

LINE, COMPLEX, START = jp.Box(x=(0, 1)), {"h": complex}, {"t": 0}
FIRST, SECOND = np.random.default_rng(0).random((2, 200))


def joined(solution, suffix="", **coordinates):
    real, imag = (solution(f"h_{part}{suffix}", **coordinates) for part in ("real", "imag"))
    return real + 1j * imag


def waveguide(k=6 + 0.5j):
    """A damped wave, i exp(i k x), that leaves through an absorbing end."""
    absorbing = jp.Condition(lambda h, h_n, k: h_n - 1j * k * h, at={"x": 1})
    return jp.Problem(
        lambda h, h_xx, k: h_xx + k**2 * h,
        LINE,
        {"source": jp.Dirichlet(1j, at={"x": 0}), "absorbing": absorbing},
        fields=COMPLEX,
        constants={"k": k},
    )


def test_a_wave_leaves_through_an_absorbing_end_and_reloads(tmp_path):
    jp.solve(waveguide(), cells="always", stop_at=1e-8).save(tmp_path)
    exact = 1j * np.exp((6j - 0.5) * FIRST)
    for solution in jp.load(tmp_path), jp.load(tmp_path, waveguide()):
        assert solution.status == "converged" and solution.scope.shown_fields == ("h",)
        np.testing.assert_allclose(joined(solution, x=FIRST), exact, atol=1e-8)
    np.testing.assert_allclose(joined(solution, "_x", x=FIRST), (6j - 0.5) * exact, atol=1e-6)
    with pytest.raises(jp.InputError, match="not the one that was solved"):
        jp.load(tmp_path, waveguide(6 + 0.4j))


@pytest.mark.slow
@pytest.mark.parametrize("cells", ["always", "never"])
def test_a_moving_soliton(cells, relative_error):
    def exact(x, t, xp=jnp):
        return xp.exp(1j * (x / 2 + 3 * t / 8)) / xp.cosh(x - t / 2)

    problem = jp.Problem(
        lambda h, h_t, h_xx: 1j * h_t + h_xx / 2 + abs(h) ** 2 * h,
        jp.Box(x=(-3, 3), t=(0, 1)),
        jp.Dirichlet(exact, at=[START, "boundary"]),
        fields=COMPLEX,
    )
    solution, x, t = jp.solve(problem, cells=cells, stop_at=1e-3), 6 * FIRST - 3, SECOND
    assert solution.status == "converged"
    assert relative_error(joined(solution, x=x, t=t), exact(x, t, np)) < 1e-3


def test_a_complex_integral_over_part_of_the_domain_fixes_a_constant():
    conditions = [
        jp.Neumann(lambda x: 2j * x, at="boundary"),
        jp.Integral(lambda h: h, equals=0.3 + 0.009j, at={"x": (0, 0.3)}),
    ]
    problem = jp.Problem(lambda h_xx: h_xx - 2j, LINE, conditions, fields=COMPLEX)
    solution = jp.solve(problem, cells="always", stop_at=1e-8)
    np.testing.assert_allclose(joined(solution, x=FIRST), 1 + 1j * FIRST**2, atol=1e-10)


def test_a_mixed_system_with_a_definition_has_real_residuals():
    problem = jp.Problem(
        lambda h, h_t, q_x, n_t: {"wave": h_t - q_x, "dose": n_t - abs(h) ** 2},
        jp.Box(x=(0, 2 * np.pi), t=(0, 1)),
        {"ring": jp.Periodic("x"), "start": jp.Dirichlet(0, at=START, field="n")},
        fields={"h": complex, "n": float},
        definitions={"q": lambda h_x: 1j * h_x},
    )
    found = problem.check(lambda x, t: {"h": jnp.exp(1j * (x - t)), "n": t})
    assert [*found][:3] == ["equation[wave].real", "equation[wave].imag", "equation[dose]"]
    assert "ring[h_imag_x]" in found and max(found.values()) < 1e-14
    found = problem.check(lambda t: {"h": (3 + 4j) * t, "n": 25 * t**3 / 3})
    assert [*found.values()][:3] == pytest.approx([3, 4, 0], abs=1e-13)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"fields": {"h": int}}, "float or complex"),
        ({"fields": ("h",)}, "is complex, but its fields are real"),
        ({"constants": {"h_real": 1}}, "collides"),
        ({"constants": {"k": complex(1, np.inf)}}, "finite number"),
        ({"fields": {"h": complex, "g": complex}}, "names the field 'g'"),
        ({"fields": ("h",), "ansatz": lambda h: 1j * h}, "is real, and is given a complex"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(changes, message):
    with pytest.raises(jp.InputError, match=message):
        jp.Problem(lambda h, h_x: h_x - 1j * h, LINE, **{"fields": COMPLEX} | changes)
