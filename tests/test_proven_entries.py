"""A table serves only what today's ttnn and today's environment have proved. The workers are real."""

import runpy
import sys
from types import SimpleNamespace

import pytest
from test_second_night import NIGHT, STUDY, entries, exported, space, statuses

pytestmark = pytest.mark.slow
NEWER = {"FAKE_TTNN_VERSION": "0.2"}


def test_an_entry_counts_on_another_ttnn_only_once_it_is_renewed(card, monkeypatch):
    def table_on(version):
        monkeypatch.setitem(sys.modules, "ttnn", SimpleNamespace(Program=dict, __version__=version))
        return SimpleNamespace(**runpy.run_path(str(card.folder / "t.py")))

    space(card, kernel='if us == 30 and count[0] == 150 and ttnn.__version__ == "0.3": out[0, 0] += 1')
    card(*NIGHT)
    table = table_on("0.2")
    with pytest.warns(
        UserWarning, match=r"not used: k\. Renew them with: autotune verify \S*t.py --renew"
    ) as said:
        assert table.tuned_matmul_configs("12x10", base={"k": "own"}) == {"k": "own"}
        assert table.tuned_matmul_configs("12x10") == table.tuned_compute_configs("12x10") == {}
    assert len(said) == 1

    failed = card("verify", "t.py", "--renew", env={"FAKE_TTNN_VERSION": "0.3"}, status=1)
    assert "wrong     k on 12x10: unstable in the soak" in failed.stdout
    assert "renewed for ttnn 0.2" in card("verify", "t.py", "--renew", env=NEWER).stdout
    assert entries(card)["k"]["releases"] == ["0.0.fake", "0.2"]
    assert table_on("0.2").tuned_matmul_configs("12x10") == {"k": {"us": 30}}
    card("export", "--out", "t.py", "--check")


def test_a_standing_winner_that_the_environment_breaks_is_replaced(card):
    space(card, kernel='if us == 30 and os.environ.get("FAST_PATH"): out = out / 2')
    card(*STUDY, "--export", "t.py")
    said = card(*STUDY, "--export", "t.py", env={"FAST_PATH": "1"}).stderr
    assert said.index("Gating trial 1 again") < said.index("Finals")
    assert (exported(card), statuses(card)[30]) == (60, "unstable")
