"""How `gaussleak.symbolic` behaves in a notebook. Its mathematics is checked in `verification/`."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import gaussleak as gl
from gaussleak import symbolic
from gaussleak.symbolic import D, Delta, Q, alpha, beta0, beta1, counterexample, d, p, proves, sigma, z

ODDS = (1 - p) / p


def test_it_imports_nothing_else_from_gaussleak():
    script = "import sys, gaussleak.symbolic; print(*(m for m in sys.modules if m.startswith('gaussleak.')))"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert {name.split(".")[1] for name in loaded.split()} == {"symbolic"}


def test_q_evaluates_differentiates_and_prints():
    assert [Q(x) for x in (-sp.oo, 0, sp.oo)] == [1, sp.Rational(1, 2), 0]
    assert float(Q(1)) == pytest.approx(0.15865525393145705)
    assert float(Q(30)) == pytest.approx(4.906713927148187e-198, rel=1e-12, abs=0)
    assert proves(Q(2 * z).diff(z), -2 * sp.exp(-2 * z**2) / sp.sqrt(2 * sp.pi))
    assert sp.latex(Q(d)) == r"Q{\left(d \right)}"
    assert pickle.loads(pickle.dumps(Q(d))) == Q(d)


@pytest.mark.parametrize("library", ["math", "mpmath", "scipy"])
def test_q_keeps_its_brackets_when_lambdified(library):
    assert float(sp.lambdify(z, 1 / Q(z) ** 2, library)(1.0)) == pytest.approx(0.15865525393145705**-2)


def test_the_integrals_can_be_lambdified():
    sibson = sp.lambdify([p, d, alpha], symbolic.sibson(), "mpmath")
    information = sp.lambdify([p, d], symbolic.mutual_information(), "mpmath")
    assert float(sibson(0.3, 2, 20)) == pytest.approx(0.507339, abs=1e-4)
    assert float(information(0.5, 2)) == pytest.approx(0.336831, abs=1e-6)


@pytest.mark.parametrize("library", [None, "math", "mpmath"])
@pytest.mark.parametrize("separation", [2, 50])
def test_every_library_finds_both_bumps(library, separation):
    found = sp.lambdify([p, d, alpha], [symbolic.mutual_information(), symbolic.sibson()], library)
    expected = gl.BinaryGaussian(0.3, 0, separation, 1).sibson([1, 3])
    assert list(map(float, found(0.3, separation, 3))) == pytest.approx(expected, rel=1e-8)


def test_a_lambdified_integral_takes_arrays():
    found = sp.lambdify([p, d], symbolic.mutual_information())(0.3, np.arange(3))
    assert found == pytest.approx(gl.BinaryGaussian(0.3, 0, np.arange(3), 1).mutual_information())


def test_changing_a_result_does_not_change_the_next():
    symbolic.optimal_affine().clear()
    assert symbolic.optimal_affine()[beta0].subs({p: sp.Rational(1, 5), Delta: 6, D: 1}) == 2


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (Q(-z), 1 - Q(z)),
        (p * sp.sqrt(ODDS), sp.sqrt(p * (1 - p))),
        (sp.log(ODDS), -sp.log(1 / ODDS)),
        (p ** (1 / alpha) * sp.exp(sp.log(ODDS) / alpha), (1 - p) ** (1 / alpha)),
        (0.1 * d, d / 10),
        (2, sp.sqrt(4)),
    ],
)
def test_identities_are_proved_and_have_no_counterexample(left, right):
    assert proves(left, right)
    assert counterexample(left, right) is None


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (Q(-z), Q(z)),
        (sp.sqrt(z**2), z),
        (sp.sqrt((1 - 2 * p) ** 2), 1 - 2 * p),
        (sp.log(z**2), 2 * sp.log(z)),
        ((z**2) ** alpha, z ** (2 * alpha)),
        (d * (1 + sp.Rational(1, 10**15)), d),
        (1, 2),
    ],
)
def test_near_misses_are_not_proved_and_have_a_counterexample(left, right):
    assert not proves(left, right)
    found = counterexample(left, right)
    assert found.left != found.right
    assert complex(sp.sympify(left).subs(found.at)) == pytest.approx(complex(found.left))


@settings(max_examples=10)
@given(st.lists(st.integers(-2, 2), min_size=3, max_size=3))
def test_a_polynomial_is_either_proved_zero_or_refuted(coefficients):
    polynomial = sum(c * (p + d) ** n for n, c in enumerate(coefficients))
    assert proves(polynomial, 0) == (counterexample(polynomial, 0) is None) == (not any(coefficients))


NOISE = symbolic.optimal_noisy_affine()[symbolic.gamma]
NORMAL = symbolic.density(0)
HALF = sp.Rational(1, 2)
SIBSON, APPROXIMATION = symbolic.sibson(), symbolic.sibson_max_approximation()


def equal(left, right):
    return sp.Eq(left, right, evaluate=False)


FALSE = {
    "tiny sides": (equal(Q(d + 10), 2 * Q(d + 10)), sp.true),
    "tinier sides": (equal(sp.exp(-d - 5000), 0), sp.true),
    "a tiny difference": (equal(Q(-d - 25), 1), sp.true),
    "a narrow branch": (equal(NOISE, 0), Delta < 6 * sigma),
    "a very narrow branch": (equal(NOISE, 0), Delta < 4.02 * sigma),
    "an implication": (sp.Implies(Delta < 5 * sigma, equal(NOISE, 0)), sp.true),
    "a far branch": (equal(sp.Min(d, 50_000), d), sp.true),
    "a far condition": (d < 2000, d > 1000),
    "an equation for a condition": (equal(NOISE, 0), sp.Eq(p, HALF) & sp.Eq(Delta, 5 * sigma)),
    "a narrow dip": ((d - 3.217) ** 2 + (alpha - 7.3) ** 2 > 1e-5, sp.true),
    "a rare prior": (sp.log(ODDS) < 8, sp.true),
    "strictness": (p * (1 - p) < 0.25, sp.true),
    "one of two": ((Q(d) < HALF) & (Q(d) > 1e-300), sp.true),
    "a negative approximation": (APPROXIMATION >= 0, alpha > 1),
    "a pole": (1 / (d - 1) ** 2 - 1 / (d - 1) > 0, sp.true),
    "a tail integral": (equal(sp.Integral(NORMAL, (z, d + 10, sp.oo)), 2 * Q(d + 10)), sp.true),
    "a backward integral": (sp.Integral(NORMAL, (z, d, 1)) >= 0, sp.true),
    "Sibson's integral": (SIBSON <= APPROXIMATION, alpha > 1),
}
PROVED = {
    "variance": (p * (1 - p) <= 0.25, sp.true),
    "logarithm": (sp.log(d) <= d - 1, sp.true),
    "exponential": (sp.exp(z) >= 1 + z, sp.true),
    "Chernoff": (Q(d) <= sp.exp(-(d**2) / 2) / 2, sp.true),
    "Mills": (Q(d) < NORMAL.subs(z, d) / d, sp.true),
    "far tails": (equal(1 - Q(-d - 50), Q(d + 50)), sp.true),
    "below one": (Q(-d - 30) < 1, sp.true),
    "a condition": (alpha / (alpha - 1) > 1, alpha > 1),
    "leakage rises": (symbolic.maximal_leakage().diff(d) > 0, sp.true),
    "a tail integral": (equal(sp.Integral(NORMAL, (z, d, sp.oo)), Q(d)), sp.true),
    "a narrow bump": (equal(sp.Integral(symbolic.density(d, d / 1000), (z, -sp.oo, sp.oo)), 1), sp.true),
    "integrands": (sp.Integral(NORMAL / (1 + z**2), (z, 0, d)) <= sp.Integral(NORMAL, (z, 0, d)), sp.true),
}
UNREFUTED = {
    "no noise": (equal(NOISE, 0), Delta < 4 * sigma),
    "accuracy": (symbolic.map_accuracy() >= sp.Max(p, 1 - p), sp.true),
    "Sibson's integral": (SIBSON >= APPROXIMATION, sp.Eq(alpha, 20) & (d < 1)),
}


@pytest.mark.parametrize("name", FALSE)
def test_false_claims_are_refuted_and_not_proved(name):
    claim, condition = FALSE[name]
    found = counterexample(claim, given=condition)
    assert condition.subs(found.at)
    if isinstance(claim, sp.Rel) and not isinstance(claim, sp.Eq):
        assert not claim.func(found.left, found.right)
    if not claim.has(NOISE):  # sympy takes long to give up on these
        assert not proves(claim, given=condition)


@pytest.mark.parametrize("name", PROVED | UNREFUTED)
def test_true_claims_are_not_refuted(name):
    claim, condition = (PROVED | UNREFUTED)[name]
    assert counterexample(claim, given=condition) is None
    assert name in UNREFUTED or proves(claim, given=condition)


def test_the_counterexample_to_no_noise_is_one_for_the_shipped_optimiser():
    at = counterexample(NOISE, 0, given=Delta < 6 * sigma).at
    assert gl.optimal_noisy_affine(float(at[p]), 0, *(float(at[x]) for x in (Delta, sigma, D))).gamma > 0


@settings(max_examples=8)
@given(st.lists(st.integers(-3, 3), min_size=3, max_size=3))
def test_a_proved_inequality_has_no_counterexample(weights):
    claim = weights[0] * sp.log(d) + weights[1] * d + weights[2] >= 0
    assert proves(claim) == (counterexample(claim) is None)


ACCURACY = symbolic.map_accuracy()


@pytest.mark.parametrize(
    ("claim", "condition"),
    [
        (equal(ACCURACY.subs(p, sp.Rational(3, 10)), ACCURACY.subs(p, 0.3)), sp.true),
        (equal(ACCURACY.subs({p: 0.5, d: 20.0}), Q(-10)), sp.true),
        (equal(NORMAL, 1 / np.sqrt(2 * np.pi) * sp.exp(-(z**2) / 2)), sp.true),
        (equal(sp.log(d ** (1 / 3) / sp.cbrt(d)), 0), sp.true),
        (equal(d * np.float32(1 / 3), d / 3), sp.true),
        (d ** (1 / 3) >= sp.cbrt(d), sp.true),
        (equal(d**2, 2), sp.Eq(d, np.sqrt(2))),
    ],
)
def test_the_rounding_of_a_float_is_no_counterexample(claim, condition):
    assert counterexample(claim, given=condition) is None


def test_a_wrong_float_is_still_refuted():
    assert counterexample(ACCURACY.subs(p, sp.Rational(3, 10)), ACCURACY.subs(p, 0.30001))
    assert counterexample(d**0.333333, sp.cbrt(d))
    assert counterexample(z**3.0 >= 0).at[z] < 0
    assert counterexample(d, 2, given=sp.Eq(d**2 - 0.5 * d, 1)).at == {d: (1 + sp.sqrt(17)) / 4}


def test_a_list_of_conditions_means_all_of_them():
    assert proves(d * alpha > 2, given=[d > 2, alpha > 1])
    at = counterexample(d * p > 1, given=[d > 2, p < 0.5]).at
    assert at[d] > 2
    assert at[p] < HALF


def test_a_condition_restricts_the_search():
    shift = symbolic.optimal_affine()[beta0]
    assert counterexample(shift, sp.sqrt(D * ODDS))
    assert counterexample(shift, sp.sqrt(D * ODDS), given=p * (1 - p) * Delta**2 > D) is None


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: counterexample(d, d, given=d > 10**9), "only 0 points"),
        (lambda: counterexample(sp.Integral(d, d), 0), "between two limits"),
        (lambda: counterexample(d == 1), "sympy.Eq"),
        (lambda: proves(d), "two formulas that should be equal, or one claim"),
        (lambda: proves(d > 1, 2), "two formulas that should be equal, or one claim"),
        (lambda: proves(d, d, given=d), "given must be a condition"),
        (lambda: counterexample(sp.Function("f")(d), 0), "only 0 points"),
        (lambda: proves(sp.Symbol("sigma"), sigma), "two different symbols are named sigma"),
        (lambda: counterexample(SIBSON.subs(alpha, 1), 0), "Use its limit"),
        (lambda: counterexample(SIBSON >= 0, given=sp.Eq(alpha, 1)), "Use its limit"),
        (lambda: proves(SIBSON, 0, given=sp.Eq(alpha, 1)), "Use its limit"),
        (lambda: proves(ACCURACY.subs(d, 0), sp.Max(p, 1 - p)), "Use its limit"),
        (lambda: proves(symbolic.maximal_leakage, 0), "maximal_leakage is a function; call it"),
        (lambda: proves(symbolic.cheapest_split(), 0), "got dict"),
        (lambda: proves(d > 1, given=[d == 2]), "only conditions"),
        (lambda: counterexample(sp.exp(d).series(d), 1), "removeO"),
        (lambda: proves("d", d), "not as text"),
        (lambda: symbolic.limit_distortion("sibson"), "metric must be one of"),
        (lambda: symbolic.largest_shift(beta0 + 2 * beta1), "exactly one solution"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(("separation", "order"), [(2, 20), (30, 0.5), (2**-10, 1)])
def test_evalf_gives_the_digits_of_the_integrals(separation, order):
    formula = symbolic.mutual_information() if order == 1 else symbolic.sibson()
    point = {symbolic.p: 0.25, symbolic.d: separation, symbolic.alpha: order}
    value = formula.subs({symbol: sp.Rational(number) for symbol, number in point.items()}).evalf(12)
    assert float(value) == pytest.approx(gl.BinaryGaussian(0.25, 0, separation, 1).sibson(order), rel=1e-10)
