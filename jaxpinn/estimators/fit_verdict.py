"""The verdict on a fit on a mesh: whether it was found, and how well the data fix each unknown."""

import math
from dataclasses import replace

import numpy as np

from jaxpinn.estimators.fit_error import FitError
from jaxpinn.estimators.posterior import Posterior
from jaxpinn.estimators.results import Answer
from jaxpinn.estimators.status import LINEAR, WEAK, weakly_determined
from jaxpinn.geometry.panels import Nodes
from jaxpinn.loss.mesh_points import Placed
from jaxpinn.loss.noise import FEWEST_READINGS, noise_share
from jaxpinn.optimisers.smoothing import expansion
from jaxpinn.pde.unknowns import law_basis

SLIGHT = 0.2  # of what noise causes; an error of solving below that does not change the answer
CLEARLY = 3.0
LOOKED_AT = 4000  # readings of a column, whose misfits are compared with their neighbours'
UNEVEN = 10  # the ratio of an unknown field's freedom in two places, if it is free in one


class Report:
    """The sentences and numbers of a verdict."""

    def __init__(self, fit: FitError, sizes: np.ndarray, error: float, tolerance: float) -> None:
        """For fields of these `sizes`, whose relative `error` of solving is given."""
        self.fit, self.posterior, self.tolerance = fit, fit.posterior, tolerance
        self.statement, self.scope = fit.posterior.statement, fit.posterior.statement.problem.scope
        self.flaws, self.notes = list[str](), list[str]()
        scatter, freedom = (
            np.sqrt(each.sum(axis=1) / fit.tally.volume) / sizes
            for each in (fit.scatter, fit.freedom)
        )
        self.scatter = float(np.hypot(scatter, freedom * self.statement.is_open).max())
        self.errors = {"": (error, self.scatter)}  # of solving and of noise, by unknown
        self.standard_errors: dict[str, float] = {}
        noise = np.max(self.posterior.noises / self.statement.sizes_read, initial=0)
        self._of_unknowns(noise)
        self._of_fields(freedom > np.maximum(CLEARLY * np.maximum(scatter, noise), tolerance))

    @property
    def error(self) -> float:
        return max(error for error, _ in self.errors.values())

    def is_within(self, tolerance: float, share: float) -> bool:
        """Whether each error of solving is within a tolerance, or a share of that of noise."""
        return all(error <= max(tolerance, share * noise) for error, noise in self.errors.values())

    def _of_unknowns(self, noise: float) -> None:
        fit, reduced, scope = self.fit, self.posterior.reduced, self.scope
        spread = np.vstack([fit.spread, fit.missed])
        free = []
        for name in scope.unknowns:
            places = expansion(scope, reduced, name)[0]
            basis, where = self._basis(name)
            size = max(_rms(reduced.values[places] @ basis), WEAK / reduced.effects[places[0]])
            loose = np.linalg.norm(fit.loose[:, places] @ basis, axis=0) / size
            if is_loose := loose.max() > max(UNEVEN * np.quantile(loose, 0.25), WEAK, noise):
                self.notes.append(f"The data leave {name} free near {where[loose.argmax()]}.")
                spread = np.vstack([spread, fit.loose])
            deviation = _rms(np.linalg.norm(spread[:, places] @ basis, axis=0))
            is_free = np.linalg.norm(fit.free[:, places[0]]) * reduced.effects[places[0]] > WEAK
            if is_free or loose.min() > 2 * LINEAR:
                free.append(name)
                self.standard_errors[name] = math.inf
                continue
            missed, moved = map(_rms, fit.missed[:, places] @ basis)
            noisy = max(deviation**2 - missed**2 - moved**2, 0) ** 0.5
            self.errors[name] = max(missed, moved) / size, noisy / size
            self.standard_errors[name] = deviation
            if self.posterior.fitted.is_bound[places[0]]:
                self.notes.append(f"The data press {name} against its bound.")
            elif not is_loose:
                self.notes += weakly_determined(name, deviation / size)
        self.notes[:0] = [f"The data do not determine {', '.join(free)}."] * bool(free)
        own = spread.T @ spread
        own[np.diag_indices(len(own))] += np.where(self._are(free), np.inf, 0)
        self.covariance = np.zeros((len(self.posterior.system.points.unknowns),) * 2)
        self.covariance[np.ix_(reduced.fitted, reduced.fitted)] = own

    def _are(self, names: list[str]) -> np.ndarray:
        firsts = [expansion(self.scope, self.posterior.reduced, name)[0][0] for name in names]
        return np.isin(np.arange(self.fit.missed.shape[1]), firsts)

    def _basis(self, name: str) -> tuple[np.ndarray, list[str]]:
        """An unknown's polynomials at even points of where it holds, and those points in words."""
        scope, domain = self.scope, self.scope.domain
        if name in scope.laws:
            low, high = self.posterior.system.points.unknowns[scope.coefficients_of(name)[:2]]
            values = np.linspace(low, high, 101)[2:-2]
            return np.array(law_basis(values, low, high)), [
                f"{scope.laws[name]}={z:.3g}" for z in values
            ]
        if not (names := scope.unknowns[name].varies_with):
            return np.ones((1, 1)), [""]
        coords = self.statement.problem.interior.support.draw(
            np.random.default_rng(0), domain.low, domain.high, 400
        ).coords[:, 0]
        series, zero = scope.series[scope.rows_of(name)[0]], self.statement.zero
        places = coords[list(series.axes)].T
        where = [", ".join(f"{n}={z:.3g}" for n, z in zip(names, p, strict=True)) for p in places]
        return series.basis(domain.low, domain.high, coords, [zero], np)[zero], where

    def _of_fields(self, is_free: np.ndarray) -> None:
        fields, points = self.scope.fields, self.posterior.system.points
        for field, varies in self.statement.gauges.items():
            what = "a function of time" if varies else "a constant"
            self.notes.append(f"{fields[field]} is free up to {what}, and is given a mean of zero.")
        if is_free.any():
            densities = self.fit.freedom[is_free.argmax()] / points.grid.volumes.sum(axis=1)
            place = self.scope.domain.point_text(points.mesh.frames[densities.argmax(), 0])
            names = ", ".join(np.array(fields)[is_free])
            self.flaws.append(
                f"The problem does not determine {names}: very different values near {place} fit "
                "it as well. Add readings or a condition there."
            )

    def check_misfits(self) -> bool:
        """Whether the fit explains the readings. Neighbours predict a wrong model's misfit."""
        posterior, flaws = self.posterior, len(self.flaws)
        for number, column in enumerate(self.statement.readings):
            name, count = self.statement.measured[number].names[0], len(column.values)
            misfit, shares = posterior.misfits[number], column.shares
            variation = math.sqrt(shares @ (column.values - shares @ column.values) ** 2)
            size = max(variation, self.statement.sizes_read[number] / 10)
            if misfit <= max(self.tolerance, CLEARLY * self.error) * size:
                continue
            share = _noise_share(posterior, number) if count >= FEWEST_READINGS else 1.0
            missed = f"The fit misses {name!r} by {100 * misfit / size:.2g}% of its variation"
            is_useless = misfit > size * (1 + CLEARLY / (2 * count) ** 0.5)
            if is_useless or (share < 1 / 5 and misfit > 2 * LINEAR * size):
                cause = "which a constant would not" if is_useless else "too smoothly for noise"
                remedy = "The model may be wrong; if it is not, give it better guesses."
                self.flaws.append(f"{missed}, {cause}. {remedy}")
            elif share < 1:
                self.notes.append(f"{missed}, in part too smoothly for noise.")
        if posterior.excess > 1:
            self.notes.append(
                f"The misfit is {posterior.excess:.2g} times sigma, which the errors allow for."
            )
        if (
            self.statement.readings
            and posterior.freedoms.sum() < 0.5
            and np.isnan(posterior.stated_noises).any()
        ):
            self.notes.append("No reading is left to show the noise, so they are taken as exact.")
        return len(self.flaws) == flaws


def judge_fit(
    forward: Answer, fit: FitError, sizes: np.ndarray, tolerance: float
) -> tuple[Answer, Report]:
    """From the verdict that its fields would get as the answer to a forward problem."""
    report = Report(fit, sizes, forward.error, tolerance)
    is_solved = (
        report.is_within(tolerance, SLIGHT * (1 + report.statement.is_smoothed))
        and fit.posterior.fitted.solved.has_settled
    )
    errors, estimate = report.standard_errors, math.hypot(forward.error, report.scatter)
    if not (is_solved and report.check_misfits()):
        errors, report.covariance = dict.fromkeys(errors, math.nan), math.nan * report.covariance
        report.notes = ["The fit was not found, so it has no standard errors."] * bool(errors)
    if not is_solved:
        worst = max(report.errors, key=lambda name: report.errors[name][0])
        unsettled = f"The fit has not settled in {worst or 'the fields'}. Give it more time or better guesses."
        is_forward = forward.verdict.status != "converged" and not worst
        opening = [forward.verdict.message if is_forward else unsettled]
    elif report.flaws:
        opening = report.flaws
    elif estimate <= tolerance:
        opening = [f"The estimated relative error, {estimate:.1e}, is within {tolerance:g}."]
    else:
        opening = [
            f"The fit is found, to within {report.error:.1e}. Noise in the data causes an "
            f"estimated relative error of {estimate:.1e} in the fields."
        ]
    is_flawed = is_solved and bool(report.flaws)
    statement = report.statement
    misfits = fit.posterior.misfits / statement.sizes_read
    verdict = replace(
        forward.verdict,
        status="converged" if is_solved and not is_flawed else "unconverged",
        message=" ".join([*opening, *report.notes]),
        estimated_error=math.inf if is_flawed or forward.error > LINEAR else estimate,
        residuals=forward.verdict.residuals
        | {term.names[0]: float(m) for term, m in zip(statement.measured, misfits, strict=True)},
        standard_errors=errors,
    )
    return Answer(forward.snapshot, verdict, report.error, report.covariance), report


def fit_at(answer: Answer, tolerance: float) -> Answer:
    """A saved fit under another tolerance. One that was not found is left to a further solve."""
    verdict = replace(answer.verdict, tolerance=tolerance)
    if verdict.status == "converged" and tolerance < min(
        answer.error, answer.verdict.tolerance or 0
    ):
        verdict.status = "unconverged"
        verdict.message = f"The fit is found only to within {answer.error:.1e}, not {tolerance:g}."
    return answer._replace(verdict=verdict)


def _noise_share(posterior: Posterior, number: int) -> float:
    statement, points = posterior.statement, posterior.system.points
    term, column = statement.measured[number], statement.readings[number]
    chosen = np.random.default_rng(0).permutation(len(column.values))[:LOOKED_AT]
    coords, domain = column.coords[:, chosen], statement.domain
    cells = points.mesh.owners(statement.shapes, coords)
    placed = Placed(term, points.mesh, Nodes(coords, 0 * coords, *coords[[0, 0]]), cells[None])
    jets = points.sheet(posterior.system.weights).jets(cells, coords, term.indices)
    values = placed.linearised(jets[None], points.unknowns, points.constants).values
    misfits = (values - column.values[chosen]) * np.sqrt(column.shares[chosen] * len(column.values))
    return float(noise_share(coords / (domain.high - domain.low)[:, None], misfits)[0])


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))
