"""What `study --list` shows of the spaces."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from autotune.space.loader import headline, named_spaces
from autotune.tuning.options import Options, Project
from autotune.words import columns

if TYPE_CHECKING:
    from autotune.space.params import Value

SHOWN_VALUES = 16


class NamedSpace(TypedDict):
    space: str
    about: str


class ListedVariant(TypedDict):
    configs: int
    sampled: bool
    needs: str | None
    parameters: Mapping[str, Sequence[Value]]
    on_request: Sequence[str]  # the parameters for which `--set` offers more values


class ListedSpace(NamedSpace):
    arch: str
    grid: str
    gate: str
    fields: Mapping[str, Value]
    inferred: Sequence[str]
    baseline: str
    baseline_source: str
    configs: int
    variants: Mapping[str, ListedVariant]


def list_spaces(
    paths: Sequence[Path], options: Options, project: Project
) -> tuple[Sequence[NamedSpace], str]:
    """As data and as text: these spaces in full, or without any the names of all."""
    if paths:
        listed = [_listed(path, options, project) for path in paths]
        return listed, "\n\n".join("\n".join(_lines(space)) for space in listed)
    known = sorted(named_spaces(project.spaces).items())
    named = [NamedSpace(space=name, about=headline(path)) for name, path in known]
    return named, "\n".join(columns([(item["space"], item["about"]) for item in named], indent=""))


def _listed(path: Path, options: Options, project: Project) -> ListedSpace:
    # Listing the names alone is quick because it needs none of these.
    from autotune.space.params import OnRequest
    from autotune.space.pool import values_in
    from autotune.tuning.bound_space import bind_space

    bound = bind_space(path, "estimate", options, project, listing=True)
    task = bound.task
    pool, sampled = task.valid_configs(bound.wanted)
    baseline = task.declared_baseline(bound.runnable)
    variants = {}
    for name in bound.wanted:
        own, variant = pool.subset(pool.where(variant=name)), task.variant(name)
        variants[name] = ListedVariant(
            configs=len(own),
            sampled=name in sampled,
            needs=variant.needs,
            parameters={key: values for key in variant.params if (values := values_in(own, key))},
            on_request=[key for key, values in variant.params.items() if isinstance(values, OnRequest)],
        )
    return ListedSpace(
        space=task.space.name,
        about=headline(path),
        arch=task.hw.arch,
        grid=task.hw.grid,
        gate=options.gate or task.space.gate,
        fields=task.fields,
        inferred=task.inferred,
        baseline=str(task.complete(baseline)),
        baseline_source=baseline.source,
        configs=len(pool),
        variants=variants,
    )


def _lines(space: ListedSpace) -> Iterator[str]:
    fields = [
        f"{name}={value} (inferred)" if name in space["inferred"] else f"{name}={value}"
        for name, value in space["fields"].items()
    ]
    yield f"{space['space']}: {space['about']}"
    yield f"  {space['configs']:,} valid configs on {space['arch']} {space['grid']}; gate {space['gate']}"
    yield f"  fields: {' '.join(fields) or 'none'}"
    yield f"  baseline ({space['baseline_source']}): {space['baseline']}"
    for name, variant in space["variants"].items():
        sample = " (a sample)" if variant["sampled"] else ""
        needs = f", needs {variant['needs']}" if variant["needs"] else ""
        rows = [(key, _values(variant, key)) for key in variant["parameters"]]
        yield ""
        yield f"  {name}: {variant['configs']:,} configs{sample}{needs}"
        yield from columns(rows, indent="    ")


def _values(variant: ListedVariant, parameter: str) -> str:
    shown = [str(value) for value in variant["parameters"][parameter]]
    if len(shown) > SHOWN_VALUES:
        shown[SHOWN_VALUES - 2 : -1] = ["..."]
    more = "  (--set offers more)" if parameter in variant["on_request"] else ""
    return ", ".join(shown) + more
