"""Whether a batch of rows could have come from a model."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy.special import betaincinv, ndtr, ndtri

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.mechanisms.guard import grids, joint, marginal
from gaussleak.mechanisms.guard.blur import BLUR_TIMES_PAIRS, INSPECTED_ROWS, check_not_whole
from gaussleak.mechanisms.guard.evidence import Finding, column_name, count_p, refusal, strongest
from gaussleak.mechanisms.guard.ties import ties
from gaussleak.models.base import ContinuousModel, Fit

FEWEST_ROWS = 200
# No batch gets 25 findings, so one that the model drew is refused less than once in a million.
LEVEL = 1e-6 / 25
# The shapes of many columns are judged on fewer rows: about this many values, if that shows their grids.
MOST_VALUES = 2**19


def check_size(x: FloatArray, spreads: FloatArray) -> None:
    """Refuse a batch that is too small to judge, unless whole numbers are the plainer fault."""
    check_not_whole(x, (spreads > 0) & (spreads < 1e9))  # large enough floats are all whole
    if (rows := len(x)) < FEWEST_ROWS:
        raise refusal(
            f"x has too few rows to check against the model: {rows}, of the {FEWEST_ROWS} needed at once"
        )


def check_batch(
    model: ContinuousModel, x: FloatArray, codes: IntArray | None, blur: FloatArray, rng: np.random.Generator
) -> None:
    """Refuse rows that are not the model's. `blur` is the share of each column's spread that gets hidden."""
    with np.errstate(all="ignore"):  # wild data may overflow, and a p-value of NaN refuses them
        found = _first(findings(model, x, codes, blur, rng))
    if found:
        raise refusal(f"The data do not follow the model, so its figures would not hold: {found.text}")


def _first(found: Iterable[Finding]) -> Finding | None:
    return next((finding for finding in found if not finding.p >= LEVEL), None)


def findings(
    model: ContinuousModel, x: FloatArray, codes: IntArray | None, blur: FloatArray, rng: np.random.Generator
) -> Iterator[Finding]:
    """The tests' results, plainest first. Without `codes`, each column is held to the classes' mixture."""
    columns = np.flatnonzero(model._spreads > 0)
    if codes is not None:
        yield _shares(model, codes)
        outside = ~np.isfinite(model._scores(x, codes)).reshape(len(x), -1).all(axis=1)
        yield Finding(float(not outside.any()), f"row {outside.argmax()} of x is impossible in its class")
    if not columns.size:
        return

    def name(label: int | None, column: int) -> str:
        subject = column_name(x, columns[column])
        return subject if label is None or codes is None else f"in class {label}, {subject}"

    def scores_under(law: ContinuousModel) -> dict[int, FloatArray]:
        found = {c: _scores(law, rows, None if codes is None else c) for c, rows in groups.items()}
        return {c: scores.reshape(len(scores), -1)[:, columns] for c, scores in found.items()}

    def parameters(
        law: ContinuousModel, scores: dict[int, FloatArray], fitted: Fit | None
    ) -> Iterator[Finding]:
        yield from marginal.moments(scores, name, fitted)
        if len(columns) > 1 and codes is not None and not (fitted and model._underdetermined):
            yield from joint.against_model(scores, law, fitted)  # type: ignore[arg-type]

    groups = _sampled(model, x, codes, rng)
    if not groups:
        return
    scores = scores_under(model)
    # A fitted model stands both for itself and for any law within the error of its plain estimates.
    plain, error = model._plain, None if codes is None else model.fitted
    if not model.fitted or _first(parameters(plain, scores_under(plain), error)):
        yield from parameters(model, scores, None)

    centred = {c: marginal.contrasts(group) for c, group in scores.items()}
    if together := not model.fitted or model.fitted.pooled:
        yield marginal.equal_spreads(centred, name)
    kept = max(
        MOST_VALUES // len(columns) // len(groups), 2 * int(np.sqrt(BLUR_TIMES_PAIRS / blur[columns].min()))
    )
    standard = marginal.standardised(
        {c: group[:kept] for c, group in centred.items()}, rng, together=together
    )
    yield marginal.shape(standard, name)
    yield grids.clumps(standard, name, blur[columns], rng)
    yield grids.periods(standard, name, blur[columns])
    if len(columns) > 1 and codes is not None:
        yield ties([rows[:, columns] for rows in groups.values()])
        yield from joint.gaussian(centred, blur[columns].min(), rng)


def _shares(model: ContinuousModel, codes: IntArray) -> Finding:
    """The classes' counts against the priors, or against a fit's Clopper-Pearson intervals for them."""
    counts, low, high = np.bincount(codes, minlength=len(model.priors)), model.priors, model.priors
    if model.fitted:
        sizes, tail = np.array(model.fitted.sizes), LEVEL / 2 / len(counts)
        others = np.maximum(sizes.sum() - sizes, 1)
        low, high = betaincinv(sizes, others + 1, tail), 1 - betaincinv(others, sizes + 1, tail)
    return strongest(
        count_p(counts, len(codes), low, high),
        lambda c: (
            f"class {c} has {counts[c] / len(codes):.1%} of the rows, and a prior of {model.priors[c]:.1%}"
        ),
    )


def _sampled(
    model: ContinuousModel, x: FloatArray, codes: IntArray | None, rng: np.random.Generator
) -> dict[int, FloatArray]:
    """Rows of each class that has a few, in random order."""
    if codes is None:
        # A fit's error bends the mixture's shape, by too little to show in an eighth as many rows.
        most = min(INSPECTED_ROWS, max(sum(model.fitted.sizes) // 8, 3)) if model.fitted else INSPECTED_ROWS
        return {0: rng.choice(x, min(len(x), most), replace=False)}
    members = {int(c): np.flatnonzero(codes == c) for c in np.flatnonzero(np.bincount(codes) > 2)}
    most = INSPECTED_ROWS // max(len(members), 1)
    return {c: x[rng.choice(rows, min(len(rows), most), replace=False)] for c, rows in members.items()}


def _scores(model: ContinuousModel, x: FloatArray, label: int | None) -> FloatArray:
    """The scores of rows of one class, or with None, those under the mixture of all classes."""
    if label is not None:
        return model._scores(x, np.full(len(x), label))
    below = sum(prior * ndtr(_scores(model, x, c)) for c, prior in enumerate(model.priors))
    return ndtri(np.clip(below, 1e-16, 1 - 1e-16))
