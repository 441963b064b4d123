"""`study --list`: the spaces, or one space's fields, parameters and size."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from autotune.space.finding import headline, named_spaces
from autotune.tuning.options import Options
from autotune.tuning.project import Project
from autotune.words import columns

SHOWN_VALUES = 16


def list_names(project: Project) -> tuple[list[dict[str, Any]], str]:
    found = [
        {"space": name, "about": headline(path)}
        for name, path in sorted(named_spaces(project.spaces).items())
    ]
    return found, "\n".join(columns([(item["space"], item["about"]) for item in found], indent=""))


def list_spaces(
    paths: Sequence[Path], options: Options, project: Project
) -> tuple[list[dict[str, Any]], str]:
    found = [_describe(path, options, project) for path in paths]
    return found, "\n\n".join(map(_text, found))


def _describe(path: Path, options: Options, project: Project) -> dict[str, Any]:
    from autotune.space.params import OnRequest
    from autotune.space.pool import Pool, values_in
    from autotune.tuning.bound_space import bind_space

    binding = bind_space(path, "estimate", options, project, listing=True)
    task = binding.task
    pool, sampled = task.valid_configs(binding.wanted)
    baseline = task.declared_baseline(binding.runnable)
    variants = {}
    for name in binding.wanted:
        own = Pool(pool.names, pool.values, pool.codes[pool.where(variant=name)])
        declared = task.variant(name).params
        variants[name] = {
            "configs": len(own),
            "sampled": name in sampled,
            "needs": task.variant(name).needs,
            "parameters": {key: values for key in declared if (values := values_in(own, key))},
            "on_request": [key for key, values in declared.items() if isinstance(values, OnRequest)],
        }
    return {
        "space": task.space.name,
        "about": headline(path),
        "arch": task.hw.arch,
        "grid": task.hw.grid,
        "gate": options.gate or task.space.gate,
        "fields": task.fields,
        "inferred": task.inferred,
        "baseline": str(task.complete(baseline)),
        "baseline_source": baseline.source,
        "configs": len(pool),
        "variants": variants,
    }


def _text(space: Mapping[str, Any]) -> str:
    fields = [
        f"{name}={value}{' (inferred)' * (name in space['inferred'])}"
        for name, value in space["fields"].items()
    ]
    lines = [
        f"{space['space']}: {space['about']}",
        f"  {space['configs']:,} valid configs on {space['arch']} {space['grid']}; gate {space['gate']}",
        f"  fields: {' '.join(fields) or 'none'}",
        f"  baseline ({space['baseline_source']}): {space['baseline']}",
    ]
    for name, variant in space["variants"].items():
        remarks = [f"{variant['configs']:,} configs" + " (a sample)" * variant["sampled"]]
        remarks += [f"needs {variant['needs']}"] if variant["needs"] else []
        rows = [
            (key, _values(values) + "  (--set offers more)" * (key in variant["on_request"]))
            for key, values in variant["parameters"].items()
        ]
        lines += ["", f"  {name}: {', '.join(remarks)}", *columns(rows, indent="    ")]
    return "\n".join(lines)


def _values(values: Sequence[Any]) -> str:
    shown = [*values[: SHOWN_VALUES - 2], "...", values[-1]] if len(values) > SHOWN_VALUES else values
    return ", ".join(map(str, shown))
