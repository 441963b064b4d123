"""What `study --list` shows of the spaces."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from autotune.recipe import Data
from autotune.space.loader import headline, named_spaces
from autotune.space.params import OnRequest
from autotune.tuning.options import Options, Project
from autotune.words import columns, fitted

SHOWN_VALUES = 16


def list_spaces(paths: Sequence[Path], options: Options, project: Project) -> tuple[list[Data], list[str]]:
    """As data and as text: these spaces in full, or without any the names of all."""
    if paths:
        listed = [_listed(path, options, project) for path in paths]
        return listed, fitted(line for space in listed for line in (*_lines(space), ""))[:-1]
    rows = [(name, headline(path)) for name, path in sorted(named_spaces(project.spaces).items())]
    return [{"space": name, "about": about} for name, about in rows], columns(rows, indent="")


def _listed(path: Path, options: Options, project: Project) -> Data:
    # Listing the names alone is quick because it needs neither of these.
    from autotune.space.pool import values_in
    from autotune.tuning.bound_space import bind_space

    bound = bind_space(path, "estimate", options, project, listing=True)
    task = bound.task
    pool, sampled = task.valid_configs(bound.wanted)
    baseline = task.declared_baseline(bound.runnable)
    variants = {}
    for name in bound.wanted:
        own, variant = pool.subset(pool.where(variant=name)), task.variant(name)
        variants[name] = {
            "configs": len(own),
            "sampled": name in sampled,
            "needs": variant.needs,
            "parameters": {key: values for key in variant.params if (values := values_in(own, key))},
            "on_request": [key for key, values in variant.params.items() if isinstance(values, OnRequest)],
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


def _lines(space: Data) -> Iterator[str]:
    fields = (f"{k}={v}{' (inferred)' * (k in space['inferred'])}" for k, v in space["fields"].items())
    yield f"{space['space']}: {space['about']}"
    yield f"  {space['configs']:,} valid configs on {space['arch']} {space['grid']}; gate {space['gate']}"
    yield f"  fields: {' '.join(fields) or 'none'}"
    yield f"  baseline ({space['baseline_source']}): {space['baseline']}"
    for name, variant in space["variants"].items():
        needs = f", needs {variant['needs']}" if variant["needs"] else ""
        yield ""
        yield f"  {name}: {variant['configs']:,} configs{' (a sample)' * variant['sampled']}{needs}"
        yield from columns([(key, _values(variant, key)) for key in variant["parameters"]], indent="    ")


def _values(variant: Data, parameter: str) -> str:
    shown = [str(value) for value in variant["parameters"][parameter]]
    if len(shown) > SHOWN_VALUES:
        shown[SHOWN_VALUES - 2 : -1] = ["..."]
    return ", ".join(shown) + "  (--set offers more)" * (parameter in variant["on_request"])
