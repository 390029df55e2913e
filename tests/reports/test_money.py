"""The dollars of the headline saving. In these prices a token of input costs one dollar, and one of output five."""

import pytest

from foldline.core.usage import Usage
from foldline.reports.counting.figures import figures_of
from tests.reports.examples import fold, side_call, summed

FOLD = fold(usage=Usage(300))


def money(*events):
    return figures_of(summed(*events)).money


def test_a_side_call_lowers_the_headline_saving_by_its_price():
    alone, with_summary = money(FOLD), money(FOLD, side_call(usage=Usage(200)))
    assert alone.saved == pytest.approx(700)
    assert with_summary.saved == pytest.approx(500)
    assert with_summary.baseline == alone.baseline
    assert with_summary.paid.total == pytest.approx(alone.paid.total + 200)


def test_the_output_of_a_summary_is_priced():
    assert money(side_call(usage=Usage(input=200, output=30))).saved == pytest.approx(-(200 + 30 * 5))
