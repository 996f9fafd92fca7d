import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import ci_plugins as cp

PLOTS = {
    "graph": lambda frame, x, y, z: cp.discover(frame, progress=False).plot,
    "effect": lambda frame, x, y, z: cp.effect_confidence_set(frame, x, y, tiers=[[z], [x], [y]]).plot,
    "monitor": lambda frame, x, y, z: cp.SequentialTest(x, y, [z]).update(frame).plot,
    "balance": lambda frame, x, y, z: cp.ShiftCorrectedCRT(frame, target=frame[:150]).plot_balance,
}


@pytest.mark.parametrize("plot", PLOTS)
@pytest.mark.parametrize("names", [("spend ($)", "% of sales ($)", "z"), ("$a_$", r"$\b$", "$c^$")])
def test_a_name_with_dollars_stays_text(plot, names, rng, tmp_path):
    z, x, y = rng.normal(size=(3, 300))
    frame = pd.DataFrame(dict(zip(names, (z + x, 2 * z + x + y, z))))
    with plt.rc_context({"svg.fonttype": "none"}):
        plt.close(PLOTS[plot](frame, *names)(tmp_path / "p.svg").figure)
    drawn = "".join(line for line in (tmp_path / "p.svg").read_text().splitlines() if "</text>" in line)
    assert names[0] in drawn
    assert names[1] in drawn


def test_a_long_title_stays_inside_the_figure(rng):
    names = [f"the amount that was spent in quarter {j} ($)" for j in range(4)]
    frame = pd.DataFrame(rng.normal(size=(60, 4)), columns=names)
    figure = cp.SequentialTest(names[0], names[1], names[2:]).update(frame).plot().figure
    figure.canvas.draw()
    assert figure.get_tightbbox().x1 <= figure.get_figwidth()
    plt.close(figure)


def test_a_picture_goes_to_an_open_file(mixed):
    file = io.BytesIO()
    cp.discover(mixed, progress=False).plot(file)
    assert file.getvalue().startswith(b"\x89PNG")


def test_a_sign_names_its_level_and_a_report_takes_only_its_own_effects(rng, tmp_path):
    frame = pd.DataFrame({"salt": rng.normal(size=300), "age": rng.normal(size=300)})
    frame["bp"] = np.where(frame.salt + rng.normal(size=300) > 0, "high", "low")
    found = cp.discover(frame, progress=False)
    assert "signs count towards bp = low" in str(found)
    assert "bp (low)" in [text.get_text() for text in found.plot().texts]
    with pytest.raises(cp.CIPluginsError, match="from another table"):
        found.report(tmp_path / "r.html", effects=[cp.effect_confidence_set(frame.head(99), "salt", "bp", adjust=[])])
