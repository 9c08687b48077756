import numpy as np
import pytest

from bacs.ml.member_weights import odds_factor

AGES = np.arange(1, 241)
ONES = np.ones(len(AGES))


def test_the_odds_grow_with_the_evidence():
    after_hours, after_days = (odds_factor(ONES[:hours], 2 * ONES[:hours], AGES[:hours]) for hours in (3, 240))
    assert 1 < after_hours < 1.3
    assert after_days > 5


def test_the_last_two_days_outweigh_the_eight_before():
    lately_better = np.where(AGES <= 48, 1.0, 2.0)
    assert odds_factor(lately_better, 3 - lately_better, AGES) > 1


def test_an_hour_that_was_forecast_many_times_is_no_more_evidence():
    many = np.ones((8, 6))
    assert odds_factor(many, 2 * many, np.tile(AGES[:6], (8, 1))) == pytest.approx(
        odds_factor(ONES[:6], 2 * ONES[:6], AGES[:6])
    )


def test_hours_that_have_not_ended_or_that_one_member_lacks_leave_the_prior():
    assert odds_factor(np.array([1, np.nan]), np.array([9, 9]), np.array([0, 1])) == 1
