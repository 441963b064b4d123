"""Declaring spaces and listing their configs."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autotune import OneOf, OnRequest, Space, UsageError, divisors
from autotune.hardware import hardware
from autotune.space.pool import Candidate, Pool
from autotune.space.rules import MAX_CONFIGS
from autotune.space.task import Task


def listed(settings=None, fields=None, **params):
    space = Space(**fields or {})
    space.variant("v", **params)(lambda device, inputs, config: None)
    return Task(space, hardware(), settings or {}).valid_configs(["v"])


def rows(pool):
    return [tuple(pool[row].params.values()) for row in range(len(pool))]


@given(st.sets(st.integers(1, 40), min_size=1, max_size=8), st.integers(2, 5), st.integers(1, 60))
def test_listing_equals_the_filtered_product(values, modulus, most):
    values = sorted(values | {1})
    pool, sampled = listed(
        fields={"most": most},
        a=values,
        b=lambda a: divisors(a),
        flag=(True, False),
        where=[lambda a, b: (a + b) % modulus or a == 1, lambda c: c.a * c.b <= c.most or c.flag],
    )
    assert rows(pool) == [
        (a, b, flag)
        for a, b, flag in itertools.product(values, range(1, 41), (True, False))
        if a % b == 0 and ((a + b) % modulus or a == 1) and (a * b <= most or flag)
    ]
    assert not sampled


@given(
    st.lists(
        st.tuples(st.sampled_from("uv"), st.dictionaries(st.sampled_from("abc"), st.integers(0, 3))),
        min_size=2,
    )
)
def test_a_pool_finds_each_of_its_rows_and_no_other(items):
    *inside, outside = [*dict.fromkeys(Candidate(*item) for item in items), Candidate("u", {"a": 9})]
    pool = Pool.of(inside[:1]).including(inside)
    assert [pool.find(candidate) for candidate in inside] == list(range(len(inside)))
    assert [pool[row] for row in range(len(pool))] == inside
    assert pool.find(outside) is None


def test_a_huge_space_is_sampled_without_repeats_and_always_alike():
    params = {**dict.fromkeys("abdef", range(1000)), "where": lambda a, f: a != f}
    pool, sampled = listed(**params)
    assert MAX_CONFIGS * 0.9 < len(pool) <= MAX_CONFIGS
    assert sampled["v"] == pytest.approx(MAX_CONFIGS / 1000**5)
    assert len({row.tobytes() for row in pool.codes}) == len(pool)
    assert (listed(**params)[0].codes == pool.codes).all()


def test_set_narrows_as_people_type_it_and_widens_on_request():
    params = {"n": OnRequest(2, range(9)), "kind": ("LoFi", "HiFi2"), "flag": (True, False)}
    assert {row[0] for row in rows(listed(**params)[0])} == {2}
    settings = {"n": ["7", "3.0"], "kind": ["hifi2"], "flag": ["FALSE"]}
    assert rows(listed(settings, **params)[0]) == [(3, "HiFi2", False), (7, "HiFi2", False)]


def test_set_tries_a_value_outside_a_list():
    params = {"n": range(5), "kind": ("a", 2), "scale": lambda n: (0.5, 1.5), "where": lambda n: n != 6}
    settings = {"n": ["5", "1"], "kind": ["b", "3"], "scale": ["2"]}
    found = {(c.params["n"], c.params["kind"], c.params["scale"]) for c in listed(settings, **params)[0]}
    assert found == set(itertools.product((1, 5), ("b", 3), (2.0,)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"a": range(10**12)}, "more than 100,000 values"),
        ({"a": itertools.count()}, "more than 100,000 values"),
        ({"a": [(1, 2)]}, "numbers, strings or booleans"),
        ({"a": [[1]]}, "numbers, strings or booleans"),
        ({"depth": (1, 2), "where": lambda dept: True}, "Did you mean 'depth'"),
        ({"a": (0, 1), "where": lambda a: 1 / a}, r"test_listing.py:\d+ raised ZeroDivisionError"),
        ({"a": (1, 2), "where": lambda a: a > 2}, "is empty"),
        (
            {"a": (1, 2), "settings": {"a": ["3"]}, "where": lambda a: a < 3},
            r"has a=3\. In v, the rule `.*lambda a: a < 3.*refuses it\. Usual values: 1, 2",
        ),
        ({"a": (1, 2), "settings": {"a": ["2.5"]}}, "allows no such a"),
        ({"a": (1.5, 2), "settings": {"a": ["inf"]}}, "allows no such a"),
        ({"a": (True, False), "settings": {"a": ["3"]}}, "allows no such a"),
        ({"a": OnRequest(1, (1, 2)), "settings": {"a": ["3"]}}, "allows no such a"),
        ({"a": lambda: divisors(8), "settings": {"a": ["3"]}}, r"divisors\(8\).* allows no such a"),
        ({"a": (1, 2), "b": lambda a: 2 * a, "settings": {"b": ["3"]}}, "allows no such b"),
        (
            {"a": (1, 2), "b": (1, 2), "where": lambda a, b: a <= b, "settings": {"a": [1, 2], "b": [1]}},
            r"has a=2 together with b=1\.",
        ),
        ({"block": (1, 2), "settings": {"blok": ["1"]}}, "Did you mean 'block'"),
        ({"fields": {"m": 1}, "settings": {"m": ["0"]}}, "above 0"),
        ({"fields": {"m": 1}, "settings": {"m": ["1.5"]}}, "whole number"),
        ({"fields": {"m": 1}, "settings": {"m": ["nan"]}}, "whole number"),
        ({"fields": {"m": 1}, "settings": {"m": ["1", "2"]}}, "takes one value"),
        (
            {"fields": {"dtype": OneOf("bfloat16")}, "settings": {"dtype": ["bf16"]}},
            "Did you mean 'bfloat16'",
        ),
        ({"variant": (1,)}, "reserved"),
    ],
)
def test_a_bad_declaration_or_setting_names_its_cause(arguments, message):
    with pytest.raises(UsageError, match=message):
        listed(**arguments)


def test_divisors_allow_the_same_settings_under_any_name():
    factors = divisors
    for values in (lambda: divisors(8), lambda: factors(8), lambda: factors(8)[::-1], factors(8)):
        with pytest.raises(UsageError, match="allows no such a"):
            listed(a=values, settings={"a": ["3"]})


def test_one_config_is_valid_just_where_it_is_listed():
    space = Space(rows=6)
    rules = (lambda a, b: a != b, lambda c: c.a < c.rows)
    params = {"a": OnRequest(1, range(1, 8)), "b": lambda a: divisors(a), "absent": lambda: None}
    space.variant("v", **params, where=rules)(lambda device, inputs, config: None)
    pool, _ = Task(space, hardware(), {"a": [2, 3, 4, 5]}).valid_configs(["v"])
    task = Task(space, hardware(), {"a": [2]})
    for a, b in itertools.product(range(1, 10), repeat=2):
        config = Candidate("v", {"a": a, "b": b})
        assert (task.broken_constraint(config) is None) == (a != b and a < 6)
        assert task.unlisted(config) == ["a"] * (a > 7) + ["b"] * bool(a % b)
        assert (pool.find(config) is not None) == (
            not task.broken_constraint(config) and not task.unlisted(config)
        )
    assert "a != b" in task.broken_constraint(Candidate("v", {"a": 2, "b": 2}))
    assert "no variant w" in task.broken_constraint(Candidate("w", {}))
    assert "no parameter z" in task.broken_constraint(Candidate("v", {"a": 2, "b": 1, "z": 1}))
    assert "lacks the parameter b" in task.broken_constraint(Candidate("v", {"a": 2}))


def test_the_drop_in_rows_are_those_with_no_changes_from_any_baseline():
    space = Space()
    params = {"key": ("matmul", "keywords", "mine"), "fidelity": (1, 2), "moves": (False, True)}
    rules = {
        "recipe": lambda key, fidelity: {key: 1, "compute": (fidelity,)},
        "changes": lambda moves: ["move it"] * moves,
    }
    for name, more in {"plain": rules, "viewed": {**rules, "view": print}, "bare": {}}.items():
        space.variant(name, **params, **more)(lambda device, inputs, config: None)
    task = Task(space, hardware())
    pool, _ = task.valid_configs(space.variants)
    for baseline in pool:
        assert task.drop_in(pool, baseline).tolist() == [
            not task.rewrite(config, baseline).sentences for config in pool
        ]
    patch = {"key": "keywords", "fidelity": 2, "moves": False}
    rows = task.drop_in(pool, Candidate("viewed", patch)).nonzero()[0]
    assert [pool[row] for row in rows] == [Candidate("plain", patch), Candidate("viewed", patch)]


@pytest.mark.parametrize("mistake", [{"in_place": "cache"}, {"dispatch": "ethernet"}, {"opened_with": 3}])
def test_a_mistaken_keyword_of_a_space_is_named(mistake):
    ((name, value),) = mistake.items()
    with pytest.raises(UsageError, match=f"{name}.*{value}"):
        Space(**mistake)
    declared = Space(in_place=["x"], dispatch="eth", opened_with={"l1_small_size": 1})
    assert (declared.fields, declared.in_place, declared.dispatch) == ({}, ("x",), "eth")
