"""Makes a ttnn call as a `Rewrite` says. Trials run this and each table holds a copy, so what is proved runs.

It imports only the table's other modules.
"""

from autotune.lookup import build_with, call_with

RESULT = "result"  # among a rewrite's moves, the one that follows the call
# These put a tensor on the device. What is on the host, and so any file of cached weights, stays as it is.
UPLOADS = ("from_torch", "as_tensor", "load_tensor", "to_device", "Tensor.to")


def rewriter(ttnn, rewrite, positional):
    """`run(function, args, kwargs)` for a rewrite as plain data. `positional` names the `args`.

    An intermediate is freed with its last reference. `ttnn.deallocate` could free the model's own tensor,
    since a move to where a tensor lies already makes no copy.
    """
    keywords, moves = (build_with(ttnn, rewrite.get(edit, {})) for edit in ("keywords", "moves"))
    other = "function" in rewrite and build_with(ttnn, {"ttnn": rewrite["function"]})
    if not (moves or other):
        return lambda function, args, kwargs: call_with(function, positional, args, kwargs, keywords)
    afterwards = moves.pop(RESULT, None)

    def call(function, args, kwargs, queue):
        given = dict(zip(positional, args, strict=False), **kwargs)
        moved = {name: ttnn.to_memory_config(given[name], place, **queue) for name, place in moves.items()}
        if not other:
            return call_with(function, positional, args, kwargs, {**keywords, **moved})
        passed = {new: moved.get(old, given.get(old)) for old, new in rewrite["renamed"].items()}
        result = other(**passed, **keywords, **queue)
        rank = max(len(given[name].shape) for name in rewrite["rank_of"] if given.get(name) is not None)
        if len(result.shape) == rank:
            return result
        return ttnn.reshape(result, [*[1] * rank, *result.shape][-rank:], **queue)

    def run(function, args, kwargs):
        queue = queue_of(kwargs)
        result = call(function, args, kwargs, queue)
        return result if afterwards is None else ttnn.to_memory_config(result, afterwards, **queue)

    return run


def narrowings(entries):
    """Each weight that the entries narrow: the entry, the weight as it is uploaded, and its narrow dtype."""
    rewrites = [(entry, entry["drop_in"]["rewrite"]) for entry in entries if entry["drop_in"]]
    return [
        (entry, rewrite["uploaded"][name], dtype)
        for entry, rewrite in rewrites
        for name, dtype in rewrite.get("narrowed", {}).items()
    ]


def narrowed(ttnn, tensor, dtype, kwargs):
    """It is made from the tensor itself, since a cached weight's source may be a dummy."""
    queue = queue_of(kwargs)
    host = ttnn.to_dtype(ttnn.from_device(tensor, **queue), getattr(ttnn, dtype))
    return ttnn.to_device(host, tensor.device(), memory_config=tensor.memory_config(), **queue)


def writing_to(memory, rewrite):
    """The rewrite, with its result in this memory config, if one is given."""
    if memory is None:
        return rewrite
    edit, name = ("moves", RESULT) if RESULT in rewrite.get("moves", ()) else ("keywords", "memory_config")
    return {**rewrite, edit: {**rewrite[edit], name: memory}}


def sets_only_keywords(rewrite):
    """Whether a model could make such a call by passing its config."""
    return not (rewrite.get("moves") or rewrite.get("function") or rewrite.get("narrowed"))


def queue_of(kwargs):
    """The keyword that puts another op on the same queue as a call, if it has one."""
    return {name: kwargs[name] for name in ("queue_id", "cq_id") if kwargs.get(name) is not None}
