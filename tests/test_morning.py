"""The summary of a night of several spaces."""

import json

import pytest
from support import TESTS

NINE = ("qkv", "proj", "fc1", "fc2", "addln", "addln_qkv", "vit_sdpa", "head_sdpa", "hgattn")


@pytest.mark.slow
def test_nine_spaces_fit_on_one_screen(run):
    lines = run("study", *NINE, "--trials", 4).stdout.splitlines()
    assert len(lines) <= 40
    assert max(map(len, lines)) <= 100
    assert [line.split()[0] for line in lines[2:11]] == list(NINE)
    lines = run("study", "addln", "--trials", 30).stdout.splitlines()
    assert len(lines) <= 40 and lines[-4].startswith("--details")
    lines += run("study", "addln", "--list").stdout.splitlines()
    lines += (
        run("export", "--out", "t.py", "--allow-unmeasured").stdout.partition("In the model")[0].splitlines()
    )
    assert max(map(len, lines)) <= 100


@pytest.mark.slow
def test_the_saving_counts_no_kernel_twice_and_keeps_drop_ins_apart(run):
    toy = (TESTS / "toy.py").read_text()
    run.write("spaces/one.py", toy)
    run.write(
        "spaces/two.py",
        toy.replace("recipe=recipe,", 'recipe=recipe, changes=lambda a: ["move it"] * (a > 6),'),
    )
    run.write("spaces/chain.py", toy.replace("calls=4", "calls=5") + 'space.covers = ("one", "two")\n')
    report = json.loads(run("study", "spaces", "--set", "mode=same", "--json").stdout)
    assert report["saving_us"] == {"estimated": pytest.approx(4 * 7 + 4 * 7)}
    assert report["drop_in_saving_us"] == {"estimated": pytest.approx(4 * 7 + 4 * 6)}
    lines = run("study", "spaces", "--set", "mode=same", "--details").stdout.splitlines()
    assert ["two", "1.55x", "1.70x", "move", "it", "kept?", "run", "on", "a", "card"] in map(str.split, lines)
    assert sum(line.startswith("Winner") for line in lines) == 3
