import dataclasses

import numpy as np
import pandas as pd
import pytest
from rich.cells import cell_len

from jaxrank1 import solve
from jaxrank1.display.blocks import Sheet, as_text
from jaxrank1.display.intervals import Line, plot_bootstrap
from jaxrank1.display.numbers import shares

COUNTS = np.array([[68, 119, 26, 7], [20, 84, 17, 94], [15, 54, 14, 10], [5, 29, 14, 16]])
ODD = ["<script>x</script>", "$5 to \\frac{$", "\x1b[31mred", "[bold]two\nlines"]
FRAME = pd.DataFrame(COUNTS, pd.Index(ODD, name="$Eye^$"), ["Black", "Brown", "Red", "Blond"])


def unproven(shape):
    fit = solve(3 + 5 * np.eye(*shape))
    return dataclasses.replace(fit, pi=0.6000006, upper_bound=0.7000004, certified=False)


def test_a_dataframes_labels_come_back():
    fit, plain = solve(FRAME), solve(COUNTS)
    assert fit.r.index.equals(FRAME.index)
    assert fit.s.index.equals(FRAME.columns)
    assert np.array_equal(fit.r, plain.r)
    assert np.count_nonzero(fit.residual == 0) == 4 + 4 - 1
    pd.testing.assert_frame_equal(fit.model + fit.residual, FRAME.astype(float))
    assert solve({"a": FRAME, "b": 2 * FRAME}).model.loc["b"].equals(2 * fit.model)


def test_text_report():
    text = repr(solve(FRAME))
    for part in ["pi  = 0.704063", "pi* = 0.295937", "is proven", "416.8 of 592", "0.4281"]:
        assert part in text
    assert [word for word in text.split() if word[0].isdigit() and "<" in word] == [
        "39.7<",
        "89.1<",
    ]
    assert "\x1b" not in text
    assert "[bold]two lines" in text


def test_free_cells_are_mentioned():
    assert "free cells are fitted exactly" in repr(solve(COUNTS, free="diagonal"))


def test_html_keeps_labels_as_text():
    page = solve(FRAME)._repr_html_()
    assert page.count("<table>") == 2
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


def test_an_unproven_result_is_a_bracket_rounded_outwards():
    assert shares(0.6000006, 0.7000004, False) == ("0.600000 to 0.700001", "0.299999 to 0.400000")
    text = repr(unproven((4, 4)))
    assert "pi  = 0.600000 to 0.700001" in text
    assert "not proven" in text


def test_a_large_table_shows_only_its_largest_residuals():
    text = repr(unproven((2, 5000)))
    assert "2 x 5,000" in text
    assert len(text.splitlines()) < 20


def test_stacks():
    stack = np.stack([COUNTS, np.ones((4, 4)), np.zeros((4, 4))])
    lines = repr(solve(stack, invalid="nan")).splitlines()
    assert [line.split()[1] for line in lines[-3:]] == ["0.704063", "1.000000", "NaN"]
    summary = repr(solve(np.repeat(stack, 40, axis=0), invalid="nan"))
    assert "no pi: 40" in summary
    assert f"{(0.704063 + 1) / 2:.5f}" in summary
    assert "Tables: 0" in repr(solve(np.empty((0, 4, 4))))


def test_wide_sheets_wrap_and_stay_aligned():
    sheet = Sheet("", ["", *"abcdefgh"], [["青い目", *["1000"] * 8], ["x", *["2"] * 8]])
    panels = [panel.splitlines() for panel in as_text([sheet], 30).split("\n\n")]
    assert [{cell_len(line) for line in panel} for panel in panels] == [{30}, {30}]


@pytest.fixture
def draw():
    pytest.importorskip("matplotlib")

    def texts(figure):
        assert figure._repr_png_().startswith(b"\x89PNG")
        return {text.get_text() for text in figure.findobj(lambda a: hasattr(a, "get_text"))}

    return texts


def test_plot_of_one_table(draw):
    fit = solve(FRAME)
    figure = fit.plot()
    assert {"$5 to \\frac{$", "$Eye^$", "89.1", "Residual, 29.6%"} <= draw(figure)
    assert np.array_equal(figure.axes[1].images[0].get_array(), fit.residual)


def test_plot_of_an_unproven_fit_shows_the_bracket(draw):
    assert any("0.600000 to 0.700001" in text for text in draw(unproven((2, 5000)).plot()))


def test_plots_of_stacks(draw):
    assert {"first", "$second"} <= draw(solve({"first": FRAME, "$second": FRAME}).plot())
    assert "π of 120 tables" in draw(solve(np.tile(COUNTS, (120, 1, 1))).plot())


@pytest.mark.parametrize("values", [np.linspace(0.6, 0.8, 500), np.r_[np.ones(500), np.nan]])
def test_bootstrap_plot(draw, values):
    figure = plot_bootstrap(values, Line(0.9, 0.93, 0.85, 1.0), 0.95, "pi")
    assert {"estimate, 0.9000", "95% interval, 0.8500 to 1.0000"} <= draw(figure)
    assert sum(bar.get_height() for bar in figure.axes[0].containers[0]) == 500
