"""The functions of statistics, against SciPy's."""

import numpy as np
import pytest
from scipy import stats

from glove_ooc.comparing.distributions import pearson_tail, q_values, student_975


@pytest.mark.parametrize("shape", [0.02, 0.5, 3, 40, 5000])
def test_the_tail_is_that_of_scipys_pearson_curve_however_far_out(shape):
    sample = np.random.default_rng(1).gamma(shape, size=400)
    observed = sample.mean() + sample.std() * np.array([-50, -1, -0.01, 0, 0.03, 0.3, 1, 3, 10, 30])
    expected = stats.pearson3.sf(observed, max(0.05, stats.skew(sample)), sample.mean(), sample.std())
    np.testing.assert_allclose(pearson_tail(observed, np.tile(sample, (10, 1))), expected, rtol=1e-7)


def test_shuffles_that_are_all_alike_are_no_evidence():
    assert pearson_tail(np.array([0.0, 5.0]), np.zeros((2, 400))).tolist() == [1, 1]


def test_students_quantile_is_scipys():
    freedom = np.arange(3, 100)
    np.testing.assert_allclose(student_975(freedom), stats.t.ppf(0.975, freedom), rtol=0.002)


def test_q_is_scipys_false_discovery_rate_among_the_tests_that_were_made():
    p = np.random.default_rng(2).random(200).round(2) ** 4
    p[::7] = np.nan
    made = ~np.isnan(p)
    np.testing.assert_allclose(q_values(p)[made], stats.false_discovery_control(p[made]))
    assert np.isnan(q_values(p)[~made]).all()
