"""What a fit's readings say of their own noise, and how far that noise could move the fit."""

from functools import cached_property

import numpy as np

from jaxpinn.linalg.conjugate_gradients import Step, least_squares
from jaxpinn.linalg.mesh_system import Inverse
from jaxpinn.loss.mesh_points import Kind
from jaxpinn.optimisers.mesh_fit import Fitted
from jaxpinn.optimisers.mesh_newton import Solved

PROBES = 16  # random residuals, whose effects estimate those of noise on the fields
FEW = 2.0  # degrees of freedom, with which a column takes the relative noise of the others
RANGE = 1e-3  # the least ratio of two columns' relative noise, so that both are heard
SIGNIFICANCE = 3.0  # standard deviations by which a misfit must exceed the sigma that is given
COARSE = 1e-3  # a mesh with a larger defect cannot show that anything is free
BENT = 0.3  # of the readings' misfit, for their pull on the equation
UNSEEN, ROUNDING = 30.0, 1e-10  # a free direction's effect is below that many defects, or this


class Posterior:
    """By linearisation about the fit. All that is random has a row's deviation of one."""

    def __init__(self, fitted: Fitted) -> None:
        self.fitted, self.reduced, self.system = fitted, fitted.reduced, fitted.solved.system
        self.statement, self.emphasis = self.system.points.statement, self.system.points.emphasis
        self.read = np.arange(len(self.system.residual))[self.system.stated.stop :]
        terms = self.system.placed(Kind.READINGS)
        counts = [len(placed.gathered(found.values)) for placed, found, *_ in terms]
        self._columns = np.repeat(np.arange(len(counts)), counts)  # of each row of readings
        self.read, self.smoothed = np.split(self.read, [len(self._columns)])

    @cached_property
    def _released(self) -> tuple[Inverse, Step]:
        """The step that the readings prevent, unless they stand in for a condition."""
        system, inverse = self.system, self.fitted.solved.inverse
        if self.statement.readings and not self.statement.is_open:
            inverse = system.factorised(stated_only=True)
        return inverse, least_squares(system, inverse, system.stated_residual, 0, 1e-6, 0.1)

    @property
    def strain(self) -> tuple[float, float]:
        """The stated rows' residual, in two parts: the readings' pull, and the mesh's defect."""
        found = self._released[1]
        return float(found.gain), float(np.linalg.norm(found.rest[self.system.stated]))

    @property
    def is_bent(self) -> bool:
        """Whether the equation still gives way to the readings."""
        return self.strain[0] > max(BENT * np.linalg.norm(self.system.residual[self.read]), COARSE)

    @cached_property
    def forward(self) -> Solved:
        """The fields that these unknowns give with no pull, if that is within one step."""
        (inverse, found), solved = self._released, self.fitted.solved
        if inverse is solved.inverse:
            return solved
        system = self.system.at(self.system.weights + found.step)
        after, before = (np.linalg.norm(each.stated_residual) for each in (system, self.system))
        return solved._replace(system=system if after < before else self.system, inverse=inverse)

    def directions(self, prior: np.ndarray, deviation: float) -> tuple[np.ndarray, np.ndarray]:
        """Changes of the coefficients: independent ones of one deviation, and the free ones."""
        reduced, defect = self.reduced, min(self.system.defect, COARSE)
        matrix = np.vstack([reduced.informative[0], np.diag(prior)]) / reduced.effects
        _, strengths, changes = np.linalg.svd(matrix, full_matrices=False)
        changes = changes / reduced.effects
        heard = np.linalg.norm(changes @ reduced.columns[:, self.read], axis=1)
        is_free = heard / (self.emphasis.weight or 1) < defect + ROUNDING
        is_free &= strengths < UNSEEN * defect + ROUNDING
        is_free &= np.linalg.norm(changes * prior, axis=1) <= deviation / UNSEEN
        return changes[~is_free] / strengths[~is_free, None], changes[is_free]

    @cached_property
    def spread(self) -> np.ndarray:
        return self.directions(self.fitted.prior, self.deviation_used)[0]

    @property
    def deviation_used(self) -> float:
        return self.emphasis.deviation(self.statement)

    def probed(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The changes of the weights that noise on some rows causes, and each row's leverage."""
        noise = np.zeros((PROBES, len(self.system.residual)))
        noise[:, rows] = np.random.default_rng(0).choice([-1.0, 1.0], (PROBES, len(rows)))
        found = least_squares(self.system, self.fitted.solved.inverse, noise, 0, 0.05)
        return found.step, np.mean((noise - found.rest) * noise, axis=0)[rows]

    @cached_property
    def by_readings(self) -> tuple[np.ndarray, np.ndarray]:
        return self.probed(self.read)

    @property
    def slack(self) -> float:
        """About the share by which standard errors are too large, as the equation gives way."""
        if not self.statement.readings or self.statement.is_open:
            return 0.0
        stated = self.spread @ self.reduced.columns[:, self.system.stated]
        return float(min(np.sum(stated**2), self.by_readings[1].sum()))

    @cached_property
    def freedoms(self) -> np.ndarray:
        """By column, its readings less the numbers that were fitted to them."""
        own = np.sum((self.spread @ self.reduced.columns[:, self.read]) ** 2, axis=0)
        used = np.bincount(self._columns, own + self.by_readings[1], len(self.statement.readings))
        return self.statement.counts_read - used

    @cached_property
    def misfits(self) -> np.ndarray:
        """By column, the root mean square."""
        terms = self.system.placed(Kind.READINGS)
        squares = [np.sum(placed.misfits(found.values) ** 2) for placed, found, *_ in terms]
        return np.sqrt(squares + self.system.points.unexplained)

    @cached_property
    def stated_noises(self) -> np.ndarray:
        """NaN for a column with no sigma."""
        sigmas = (column.sigma for column in self.statement.readings)
        return np.array([np.nan if s is None else np.mean(s**-2.0) ** -0.5 for s in sigmas])

    @cached_property
    def excess(self) -> float:
        """The misfit over the sigma that is given, if that is clearly more than one."""
        is_given = ~np.isnan(self.stated_noises)
        squares = self.statement.counts_read * (self.misfits / self.stated_noises) ** 2
        freedom = max(self.freedoms[is_given].sum(), 1)
        ratio = squares[is_given].sum() / freedom
        return ratio**0.5 if ratio > (1 + SIGNIFICANCE / (2 * freedom) ** 0.5) ** 2 else 1.0

    @cached_property
    def noises(self) -> np.ndarray:
        """By column. No noise is taken smaller than the mesh can tell."""
        if not (statement := self.statement).readings:
            return np.zeros(0)
        squares = statement.counts_read * (self.misfits / statement.sizes_read) ** 2
        pooled = squares.sum() / max(self.freedoms.sum(), 1)
        own = np.sqrt(np.where(self.freedoms < FEW, pooled, squares / self.freedoms.clip(FEW)))
        own = own.clip(max(RANGE * own.max(), self.system.defect / 100, np.finfo(float).eps))
        stated = self.excess * self.stated_noises
        return np.where(np.isnan(stated), own * statement.sizes_read, stated)

    @cached_property
    def deviation(self) -> float:
        """Of a row, by the noise that was found."""
        return self.emphasis._replace(noises=self.noises).deviation(self.statement)

    @property
    def smoothing(self) -> float:
        """MacKay's estimate: each number that the readings fix has one unit of the roughness."""
        if not len(self.smoothed):
            return 0.0
        factor = self.emphasis.smoothing * self.deviation_used
        roughness = np.linalg.norm(self.system.residual[self.smoothed]) / factor
        return float(max(self.by_readings[1].sum(), 1) ** 0.5 / max(roughness, 1e-3))
