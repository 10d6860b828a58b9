"""How `gaussleak.symbolic` behaves in a notebook. Its mathematics is checked in `verification/`."""

import pickle
import subprocess
import sys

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


def test_a_condition_restricts_the_search():
    shift = symbolic.optimal_affine()[beta0]
    assert counterexample(shift, sp.sqrt(D * ODDS))
    assert counterexample(shift, sp.sqrt(D * ODDS), given=p * (1 - p) * Delta**2 > D) is None


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: counterexample(d, d, given=d > 1000), "only 0 points"),
        (lambda: counterexample(symbolic.sibson(), 0), "no unevaluated integral"),
        (lambda: counterexample(sp.Function("f")(d), 0), "only 0 points"),
        (lambda: proves(sp.Symbol("sigma"), sigma), "two different symbols are named sigma"),
        (lambda: proves("d", d), "SympifyError"),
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
