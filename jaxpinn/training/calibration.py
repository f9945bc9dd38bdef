"""Finding each field's offset and scale, so that the network works with numbers near one."""

from functools import partial

import numpy as np

from jaxpinn.balancing import telling_sizes
from jaxpinn.diagnosis import is_linear
from jaxpinn.objective import Batch
from jaxpinn.rough_fit import Extent
from jaxpinn.state import Fitting, Window
from jaxpinn.training.phases import optimise
from jaxpinn.training.retuning import retune, short_waves
from jaxpinn.training.run import GAUGED_POINTS, Run, task

MOST_ATTEMPTS, TRIAL_STEPS = 8, 6
POINTS, MOST_ROUGH_POINTS = 1024, 20_000
ROUND_OFF = 1e-14
UNLEARNT, UNLEARNT_NONLINEAR = 0.1, 2  # balanced residuals
OUTGROWN, SHRUNK = 5, 1 / 20  # times its scale
HEADROOM = 2  # deviations in a scale; a network learns a small output more easily than a large one


@task
def size_fields(run: Run) -> None:
    """Take each field's offset and scale from a rough fit or, failing that, from trial steps."""
    found = None if run.problem.ansatz or run.state.windowed else _rough_fit(run)
    if found is not None:
        mean, deviation, fitted = found
        # Conditions do not show that a field is small: a source, or another field, may drive it.
        size = HEADROOM * deviation if fitted else np.maximum(HEADROOM * deviation, 1)
        size = np.where(deviation > 1e-9 * np.abs(mean), size, np.maximum(np.abs(mean) / 10, 1))
        if not _is_defined(run):  # as with a root of the field, which must stay near its values
            near = np.where(np.abs(mean) > ROUND_OFF, np.abs(mean) / 4, np.inf)
            _set_field_frame(run, mean, np.minimum(size, near))
        elif (np.hypot(mean, deviation) > OUTGROWN).any() or (size < HEADROOM * SHRUNK).any():
            _set_field_frame(run, mean, size)
        run.balance()
    if found is not None and found.fitted:
        _start_fitting(run)
    else:
        run.then([calibrate])


@task
def calibrate(run: Run, attempt: int = 0) -> None:
    run.then([optimise, "gauss_newton", TRIAL_STEPS, run.state.share_ends], [rescale, attempt])


@task
def release(run: Run) -> None:
    """Weigh the terms in the final frame, and let the unknowns move."""
    run.state.fitting = Fitting.FREE
    run.balance()


@task
def rescale(run: Run, attempt: int) -> None:
    """After trial steps: start again in a better frame or with sines, or go on."""
    (offset, scale), (mean, deviation) = _field_frame(run), _present_statistics(run)
    distances = _distances(run)
    if _is_unlearnt(run, distances.max()) and (waves := short_waves(run)) is not None:
        amplitudes = scale * waves.amplitude * distances / distances.max()
        size = HEADROOM * np.hypot(deviation, amplitudes)
        _set_field_frame(run, mean, np.where(distances > UNLEARNT, size, scale))
        retune(run, waves)
        _start_fitting(run)
        return
    # A network that had far to travel is saturated, and shows too little of the true variation.
    deviation = np.maximum(deviation, np.abs(mean - offset) / 10)
    # One that has not set out yet shows it by its residual.
    deviation = np.maximum(deviation, scale * distances * (distances > OUTGROWN))
    # Too large a scale shows at the next attempt, but too small a one can hide a field for good.
    grown = deviation > OUTGROWN * scale
    changed = grown if grown.any() else deviation < SHRUNK * scale
    centre = np.where(changed, mean, offset)
    size = np.where(changed, np.maximum(HEADROOM * deviation, scale / 100), scale)
    settled = attempt >= MOST_ATTEMPTS or not changed.any() or not np.isfinite(size).all()
    slight = not (grown.any() or changed.all()) and (size > scale / 100).all()
    if settled or (slight and _reframe(run, centre, size)):
        release(run)
    else:
        _set_field_frame(run, centre, size)
        run.state.windows[0] = Window(run.window.frame, run.model.initial_params(run.rng()), [], [])
        run.reset_points()
        run.then([calibrate, attempt + 1])


def follow_fields(run: Run) -> bool:
    """Give a new frame to fields that have left theirs, or are lost in it beside the others."""
    if not run.recipe.balance:
        return False
    (offset, scale), (mean, deviation) = _field_frame(run), _present_statistics(run)
    changed = np.hypot(deviation, mean - offset) > OUTGROWN * scale
    size = np.maximum(HEADROOM * deviation, scale)
    if len(run.problem.fields) > 1 and not run.state.windowed and not changed.any():
        telling = telling_sizes(run.slopes(), HEADROOM * deviation)
        size = np.maximum(HEADROOM * deviation, telling)
        changed = (telling > 0) & (size < scale / 100)
    centre = np.where(changed, mean, offset)
    return changed.any() and _reframe(run, centre, np.where(changed, size, scale))


def _is_unlearnt(run: Run, distance: float) -> bool:
    """A nonlinear equation may steepen waves into fronts, which suit tanh, so it needs more."""
    return distance > UNLEARNT_NONLINEAR or (distance > UNLEARNT and is_linear(run.problem))


def _distances(run: Run) -> np.ndarray:
    """How many scales each output would have to move to remove its share of any residual."""
    gauges = run.gauges(run.uniform_points(GAUGED_POINTS))
    residuals = np.concatenate(run.balanced_sizes(gauges))
    responses = np.vstack([gauge.responses for gauge in gauges])[:, : run.model.outputs]
    shares = responses / (responses.max(axis=1, keepdims=True) + np.finfo(responses.dtype).tiny)
    return np.nan_to_num(residuals[:, None] * shares).max(axis=0)


def _start_fitting(run: Run) -> None:
    if run.model.unknowns:
        run.then([optimise, "gauss_newton", TRIAL_STEPS, run.state.share_ends], [release])


def _reframe(run: Run, centre: np.ndarray, size: np.ndarray) -> bool:
    """Change the frame and keep the function, if the network allows that."""
    if run.model.carries_jets:
        (offset, scale), window = _field_frame(run), run.window
        factors, shifts = scale / size, (offset - centre) / size
        window.params = run.model.network.remap(window.params, run.model.inputs, factors, shifts)
        _set_field_frame(run, centre, size)
    return run.model.carries_jets


def _is_defined(run: Run) -> bool:
    gauges = run.gauges(run.uniform_points(GAUGED_POINTS))
    return all(np.isfinite(gauge.residuals).all() for gauge in gauges)


def _rough_fit(run: Run) -> Extent | None:
    fit, frame = run.programs.rough_fit, run.window.frame
    points = [
        term.support.draw(run.rng(), frame.low, frame.high, POINTS // (8 if number else 1))
        for number, term in enumerate(fit.terms)
    ]
    if max(drawn.coords[0].size for drawn in points) > MOST_ROUGH_POINTS:
        return None
    ones = tuple(np.ones(len(term.names)) for term in fit.terms)
    batch = run.cast(Batch(tuple(points), ones, run.constants, frame))
    with np.errstate(all="ignore"):  # undamped steps may diverge
        return fit(batch, partial(_statistics, run, points[0].coords[:, 0]))


def _present_statistics(run: Run) -> tuple[np.ndarray, np.ndarray]:
    coords = run.uniform(POINTS if run.problem.regions else POINTS // 4)
    values = run.programs.jets(run.state.size, run.objective.indices[:1])
    (outputs,) = run.evaluate(values, run.window, coords)
    return _statistics(run, coords, outputs[: run.model.outputs])


def _statistics(run: Run, coords: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the deviation of each of the network's outputs, in its own region."""
    scope = run.problem.scope
    own = scope.regions.owners(coords) == np.arange(scope.outputs)[:, None] // len(scope.fields)
    own |= own.sum(axis=1, keepdims=True) < 2
    return outputs.mean(axis=1, where=own), outputs.std(axis=1, where=own)


def _field_frame(run: Run) -> tuple[np.ndarray, np.ndarray]:
    return run.window.frame.offset[: run.model.outputs], run.window.frame.scale[: run.model.outputs]


def _set_field_frame(run: Run, offset: np.ndarray, scale: np.ndarray) -> None:
    frame, count = run.window.frame, run.model.outputs
    run.window.frame = frame._replace(
        offset=np.append(offset, frame.offset[count:]), scale=np.append(scale, frame.scale[count:])
    )
