"""Spaces of recorded calls, and the lookup by call, as far as they need no ttnn."""

import json
import math
import shutil
from dataclasses import asdict, replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support import TESTS

from autotune import Call, Op, TensorSpec, UsageError
from autotune.device.job import Device, Job
from autotune.hardware import hardware
from autotune.judge.today import Today
from autotune.literals import arguments
from autotune.lookup import Lookup
from autotune.model.findings import Findings, label
from autotune.model.space_files import write_spaces
from autotune.ops import call_space, linear_space, stands_for
from autotune.ops.call_spaces import op_of
from autotune.ops.compute import Compute
from autotune.ops.linear import baseline_from, linear_of
from autotune.recipe import call, compute_config, const
from autotune.space.call import GRID
from autotune.space.declare import Baseline
from autotune.space.fingerprint import fingerprints
from autotune.space.loader import load_space
from autotune.space.memory import core_range_set
from autotune.space.pool import Candidate
from autotune.space.rewrite import pattern_of
from autotune.space.task import Task
from autotune.tuning.options import Options
from autotune.tuning.planning import facts_of

HIFI = compute_config("HiFi4", fp32_acc=True, packer_acc=False, approx=False)
PACKING = compute_config("HiFi4", fp32_acc=True, packer_acc=True, approx=False)
SOFTMAX = Call(
    "softmax", {"input_tensor": TensorSpec((64, 40))}, {"dim": -1}, chosen={"compute_kernel_config": HIFI}
)
BASELINE = Candidate("model", {})
HEAD = (
    "from autotune import Call, TensorSpec\nfrom autotune.ops import call_space\n"
    "from autotune.recipe import call, const\n"
)


def configs(recorded, **options):
    task = Task(call_space(recorded, **options), hardware())
    pool, _ = task.valid_configs(task.space.variants)
    return task, [pool[row] for row in range(len(pool))]


def test_only_a_change_of_precision_asks_for_a_compute_config():
    task, pool = configs(SOFTMAX)
    assert task.recipe(BASELINE) == {"keywords": {}}
    drop_ins = [item for item in pool if not task.rewrite(item, BASELINE).sentences]
    assert [item.params.get("dst_full_sync_en") for item in drop_ins] == [None, True]
    assert {tuple(task.rewrite(item, BASELINE).sentences) for item in pool} == {
        (),
        ("pass this compute config",),
    }
    assert {item.params.get("math_fidelity") for item in pool} == {None, "HiFi4", "HiFi3", "HiFi2", "LoFi"}


def keywords_of_drop_ins(task):
    baseline = task.complete(task.ask("baseline"))
    pool, _ = task.valid_configs(task.space.variants)
    return [
        task.rewrite(item, baseline).keywords for item in pool.subset(task.drop_in(pool)) if item != baseline
    ]


def matmul(x=(64, 128), w=(128, 256), **keywords):
    tensors = {"input_tensor_a": TensorSpec(x), "input_tensor_b": TensorSpec(w)}
    return Call("linear", tensors, keywords, chosen={"compute_kernel_config": HIFI})


def two_d(x, y, **members):
    blocks = {"in0_block_w": 2, "out_subblock_h": 1, "out_subblock_w": 1, "per_core_M": 1, "per_core_N": 1}
    placed = {GRID: call("CoreCoord", x, y), "transpose_mcast": False}
    return call("MatmulMultiCoreReuseMultiCastProgramConfig", **{**placed, **blocks, **members})


def test_a_program_config_comes_with_the_compute_config_that_ttnn_chose():
    grid = call("CoreGrid", x=2, y=1)
    recorded = matmul(w=(256, 128), transpose_b=True, core_grid=grid, activation="sigmoid")
    patches = keywords_of_drop_ins(Task(call_space(recorded), hardware()))
    assert len(patches) > 20
    for patch in patches:
        assert Compute.of(patch["compute_kernel_config"]) == Compute.of(HIFI)
        assert (patch["core_grid"], patch["activation"]) == (None, None)
        assert "SIGMOID" in json.dumps(patch["program_config"])


ELU = call("UnaryWithParam", const("UnaryOpType.ELU"), 0.5)


@pytest.mark.parametrize(
    "keywords",
    [
        {"activation": ELU},
        {"activation": ELU, "core_grid": call("CoreGrid", x=2, y=1)},
        {"program_config": two_d(8, 2, fused_activation=ELU)},
    ],
)
def test_an_activation_that_only_ttnn_knows_is_applied_once_under_every_config(keywords):
    recorded = matmul(**keywords)
    task, pool = configs(recorded)
    baseline = task.complete(task.ask("baseline"))
    assert len(pool) > 20 and task.estimate(pool[0]) > 0
    for candidate in pool[::7]:
        rewrite = task.rewrite(candidate, baseline)
        assert rewrite.sets_only_keywords
        assert json.dumps(recorded.patched(rewrite.keywords).keywords).count(json.dumps(ELU)) == 1
    values = {name: torch.randn(item.shape) for name, item in recorded.tensors.items()}
    assert op_of(recorded).reference(recorded, values) is None


def test_such_an_activation_means_nothing_without_its_call():
    task = Task(linear_space(activation="other"), hardware())
    with pytest.raises(UsageError, match="activation=other needs a recorded call"):
        task.recipe(task.complete(Baseline("mcast2d")))


def test_a_transposed_matmul_has_estimates_that_are_no_lower_than_a_plain_ones():
    plain, _ = configs(matmul())
    task, pool = configs(matmul(w=(256, 128), transpose_b=True))
    assert all(task.estimate(item) >= plain.estimate(item) > 0 for item in pool[::25])
    assert task.ask("inputs")["w"].tensor.shape == (256, 128)


@pytest.mark.parametrize("keywords", [{}, {"transpose_b": True}])
def test_a_share_of_rows_that_would_overwrite_the_next_tensor_cannot_be_set(keywords):
    task = Task(call_space(matmul(w=(128, 128), **keywords)), hardware(), {"per_core_M": [8]})
    pool, _ = task.valid_configs(task.space.variants)
    assert {item.variant for item in pool if "per_core_M" in item.params} == {"mcast1d_in0"}
    with pytest.raises(UsageError, match=r"per_core_M=8.*pads_safely"):
        task.valid_configs(["mcast2d", "mcast1d_in1"])


@pytest.mark.parametrize(("own", "message"), [(1, "allows no such per_core_M"), (8, "refuses it")])
def test_nor_can_it_on_the_general_knobs_even_if_the_model_has_it(own, message):
    config = two_d(8, 2, per_core_M=own, allowed_worker_cores=core_range_set([(1, 0, 8, 1)]))
    task = Task(call_space(matmul(program_config=config)), hardware(), {"per_core_M": [8]})
    with pytest.raises(UsageError, match=message):
        task.valid_configs(["blocks"])


def grids_in(recipe):
    if isinstance(recipe, dict):
        own = [tuple(recipe[GRID]["args"])] if GRID in recipe else []
        return own + [grid for item in recipe.values() for grid in grids_in(item)]
    return []


WIDE = {GRID: call("CoreCoord", 12, 4)}
DECODE = Call(
    "transformer.scaled_dot_product_attention_decode",
    {f"input_tensor_{name}": TensorSpec((1, 1, 4 if name == "q" else 64, 32)) for name in "qkv"},
    {"program_config": call("SDPAProgramConfig", **WIDE, k_chunk_size=64)},
)
WHOLE_GRID = Op(
    ("softmax",),
    lambda recorded, hw: {"x": range(1, hw.grid_x + 1), "y": hw.grid_y},
    lambda recorded, params: {"config": {GRID: call("CoreCoord", params["x"], params["y"])}},
)


@pytest.mark.parametrize(
    ("recorded", "op", "any_fits"),
    [
        (matmul(w=(512, 128), transpose_b=True), None, True),
        (
            matmul(program_config=two_d(12, 10, allowed_worker_cores=core_range_set([(1, 0, 8, 1)]))),
            None,
            False,
        ),
        (DECODE, None, True),
        (SOFTMAX, WHOLE_GRID, True),
    ],
)
def test_on_another_chip_only_the_grids_that_fit_it_are_listed(recorded, op, any_fits):
    space = call_space(recorded, op=op, arch="blackhole", grid="12x10")

    def grids(hw):
        return {grid for keywords in keywords_of_drop_ins(Task(space, hw)) for grid in grids_in(keywords)}

    assert max(grids(hardware("blackhole", "12x10")))[0] == 12
    assert max(map(max, grids(hardware("wormhole_b0", "8x8"))), default=None) == (8 if any_fits else None)


def test_calls_whose_compute_configs_differ_beyond_the_fields_share_no_space():
    synced = {**HIFI, "kwargs": {**HIFI["kwargs"], "dst_full_sync_en": True}}
    findings, result = Findings(), (TensorSpec((64, 256)),)
    for compute in (HIFI, synced):
        recorded = replace(matmul(compute_kernel_config=compute), outputs=result, chosen={})
        findings.of(recorded, op_of(recorded).summarise(recorded), hardware())
    assert [len(finding.recorded) for finding in findings.items.values()] == [1, 1]
    patches = keywords_of_drop_ins(Task(call_space(recorded), hardware()))
    assert {patch["compute_kernel_config"]["kwargs"]["dst_full_sync_en"] for patch in patches} == {True}


def test_a_matmul_that_is_held_to_some_cores_stays_on_them():
    tensors = {"input_tensor_a": TensorSpec((64, 128)), "input_tensor_b": TensorSpec((128, 256))}
    held = {"allowed_worker_cores": core_range_set([(1, 0, 4, 1)]), "per_core_M": 1, "per_core_N": 2}
    config = call("MatmulMultiCoreReuseMultiCastProgramConfig", in0_block_w=2, **held)
    task, pool = configs(Call("linear", tensors, {"program_config": config, "compute_kernel_config": HIFI}))
    members = [task.recipe(item)["keywords"]["program_config"]["kwargs"] for item in pool[1:]]
    assert {item["in0_block_w"] for item in members} == {1, 2, 4}
    assert all(held.items() <= item.items() for item in members)


@pytest.mark.parametrize("chosen", [{}, {"compute_kernel_config": None}, {"compute_kernel_config": PACKING}])
def test_several_matrices_on_a_core_are_summed_in_two_steps_at_most_if_the_packer_may_add(chosen):
    tensors = {"input_tensor_a": TensorSpec((8, 64, 256)), "input_tensor_b": TensorSpec((8, 64, 256))}
    blocks = {"in0_block_w": 8, "per_core_M": 4, "per_core_N": 2, "out_subblock_h": 1, "out_subblock_w": 1}
    keywords = {"transpose_b": True, "program_config": call("MatmulMultiCoreReuseProgramConfig", **blocks)}
    _, pool = configs(Call("matmul", tensors, keywords, chosen=chosen))
    own_precision = pool[1].params.get("math_fidelity")
    crowded = [item.params for item in pool if item.variant == "blocks"]
    assert {item["in0_block_w"] for item in crowded if item.get("math_fidelity") == own_precision} == {4, 8}


def test_a_convolution_stands_for_its_later_calls_and_says_what_needs_new_weights():
    sizes = {"in_channels": 32, "out_channels": 32, "batch_size": 1, "kernel_size": [3, 3]}
    on_host = TensorSpec((32, 32, 3, 3), layout="row_major", memory=None)
    x, prepared = TensorSpec((1, 1, 64, 32)), TensorSpec((1, 1, 288, 32))
    first = Call("conv2d", {"input_tensor": x, "weight_tensor": on_host}, sizes, (x, prepared))
    task, pool = configs(first)
    later = replace(first, tensors={"input_tensor": x, "weight_tensor": prepared})
    assert task.patterns(BASELINE, guessed=False) == [pattern_of(first), pattern_of(later)]
    for item in pool[1:]:
        keeps_layout = item.params["shard_layout"] == "auto"
        assert task.rewrite(item, BASELINE).sentences == (
            [] if keeps_layout else ["prepare the weights with this config"]
        )


@pytest.mark.parametrize(
    ("memory", "frees", "held"),
    [(None, False, "DRAM"), ("L1", True, "DRAM"), ("L1", False, "L1")],
)
def test_a_convolutions_input_waits_in_dram_if_it_comes_from_the_host_or_is_freed(memory, frees, held):
    x = TensorSpec((1, 1, 64, 32), memory=memory and const(f"{memory}_MEMORY_CONFIG"))
    keywords = {"in_channels": 32, "out_channels": 32, "kernel_size": [3, 3]}
    keywords["conv_config"] = call("Conv2dConfig", deallocate_activation=frees)
    task, _ = configs(Call("conv2d", {"input_tensor": x}, keywords, (TensorSpec(x.shape),)))
    drawn = task.ask("inputs")["input_tensor"]
    assert drawn.upload and drawn.memory == const(f"{held}_MEMORY_CONFIG")


def test_the_references_of_1d_and_transposed_convolutions_are_torchs():
    def reference(function, x, weight, **keywords):
        recorded = Call(function, {}, {"batch_size": 1, "in_channels": 4, "out_channels": 6, **keywords})
        return op_of(recorded).reference(
            recorded, {"input_tensor": x.movedim(1, -1), "weight_tensor": weight}
        )

    x, weight, options = torch.randn(1, 4, 9), torch.randn(6, 2, 3), {"stride": 2, "padding": 1, "groups": 2}
    got = reference("conv1d", x, weight, input_length=9, kernel_size=3, **options)
    assert torch.allclose(got[:, 0].mT, torch.conv1d(x, weight, **options), atol=1e-5)

    x, weight = torch.randn(1, 4, 5, 7), torch.randn(4, 6, 3, 3)
    options = {"stride": [2, 2], "padding": [1, 0], "output_padding": [1, 1]}
    got = reference(
        "conv_transpose2d", x, weight, input_height=5, input_width=7, kernel_size=[3, 3], **options
    )
    assert torch.allclose(got.movedim(-1, 1), torch.conv_transpose2d(x, weight, **options), atol=1e-5)


def test_the_bits_of_chunked_prefill_are_also_compared_at_its_last_start():
    values = {
        "page_table_tensor": torch.tensor([[1, 0, -1, -1]]),
        "chunk_start_idx_tensor": torch.tensor([0]),
    }
    specs = {name: TensorSpec(item.shape) for name, item in values.items()}
    specs |= {"input_tensor_q": TensorSpec((1, 2, 64, 32)), "input_tensor_k": TensorSpec((4, 1, 64, 32))}
    config = call("SDPAProgramConfig", q_chunk_size=64, k_chunk_size=128)
    recorded = Call("transformer.chunked_scaled_dot_product_attention", specs, {"program_config": config})
    moved = op_of(recorded).identity_inputs(recorded, values)
    assert moved["chunk_start_idx_tensor"].tolist() == [128]
    assert moved["page_table_tensor"].tolist() == [[1, 0, 0, 0]]


def test_the_baseline_is_in_the_class_of_the_decode_configs_that_split_the_keys_as_it_does():
    q, cache = TensorSpec((1, 1, 4, 32)), TensorSpec((1, 1, 512, 32))
    tensors = {"input_tensor_q": q, "input_tensor_k": cache, "input_tensor_v": cache}
    config = call(
        "SDPAProgramConfig", compute_with_storage_grid_size=call("CoreCoord", 4, 1), k_chunk_size=64
    )
    task, pool = configs(
        Call("transformer.scaled_dot_product_attention_decode", tensors, {"program_config": config}, (q,))
    )
    classes = task.numerics(task.valid_configs(task.space.variants)[0])
    alike = [item.params for item, kind in zip(pool[1:], classes[1:], strict=True) if kind == classes[0]]
    assert alike and {params["k_chunk_size"] for params in alike} == {64}
    assert all(params["grid"] == "4x1" or params["max_cores_per_head_batch"] == 4 for params in alike)


def test_a_knob_with_the_name_of_a_rule_is_refused():
    with pytest.raises(UsageError, match="A knob cannot be named first"):
        call_space(SOFTMAX, op=Op(("softmax",), lambda *given: {"first": [1, 2]}, lambda *given: {}))


def test_the_call_is_in_the_key_and_the_revision_also_in_the_fingerprint(tmp_path):
    def identities(recorded, ending=""):
        (tmp_path / "s.py").write_text(
            f"{HEAD}space = call_space({arguments([recorded], {}, 0, 100)[:-1]}{ending})\n"
        )
        space = load_space(tmp_path / "s.py")
        today, device = Today(Task(space, hardware()), BASELINE), Device("blackhole", "12x10")
        name = facts_of(today, Job("sim", space=space.path), device, Options()).digest
        return name, fingerprints(space)["patched"]

    def own_op(revision):
        made = f"autotune.Op(('softmax',), lambda *_: {{}}, lambda *_: {{}}, revision={revision})"
        (tmp_path / "_mine.py").write_text(f"import autotune\nmine = {made}\n")
        return identities(SOFTMAX, ", op='_mine.py:mine'")

    padded = replace(SOFTMAX, tensors={"input_tensor": TensorSpec((64, 40), padding=-math.inf)})
    others = [identities(padded), identities(replace(SOFTMAX, keywords={"dim": 0})), own_op(1), own_op(2)]
    assert identities(SOFTMAX) == identities(SOFTMAX, ", calls=7")
    keys, codes = zip(identities(SOFTMAX), *others, strict=True)
    assert len(set(keys)) == len(keys)
    assert [codes.index(code) for code in codes] == [0, 0, 0, 3, 4]


def test_a_space_of_fields_has_its_calls_padding_and_key_only_while_it_describes_the_call():
    tensors = {"input_tensor_a": TensorSpec((64, 40), padding=0.5), "input_tensor_b": TensorSpec((40, 64))}
    recorded = Call("matmul", tensors, {"compute_kernel_config": HIFI})
    fields = {"weight_dtype": "bfloat16", "fidelity": "HiFi4", "packer_acc": False, "approx": False}
    space = linear_space(m=64, k=40, n=64, **fields)
    compute = {"math_fidelity": "HiFi4", "fp32_dest_acc_en": True, "packer_l1_acc": False}
    space.baseline("default", source="model", reshard=False, fuse_activation=False, **compute)
    stands_for(space, recorded)
    task = Task(space, hardware())
    assert {name: item.padding for name, item in task.ask("inputs").items()} == {"x": 0.5, "w": 0}
    assert task.patterns(task.complete(task.ask("baseline")), guessed=False) == [pattern_of(recorded)]
    assert Task(space, hardware(), {"fidelity": ["LoFi"]}).recorded_call is None
    space.baseline("mcast2d", source="model")
    assert Task(space, hardware()).recorded_call is None


@pytest.mark.parametrize(
    ("shapes", "keywords"),
    [
        ([(64, 128), (64, 128)], {"transpose_b": True}),
        ([(2, 64, 128), (2, 128, 64), (1, 64)], {}),
        ([(2, 2, 64, 128), (1, 2, 128, 64)], {}),
    ],
)
def test_a_matmul_that_does_more_than_its_fields_say_gets_splits_and_keeps_its_fields(shapes, keywords):
    tensors = dict(zip(("input_tensor_a", "input_tensor_b", "bias"), map(TensorSpec, shapes), strict=False))
    recorded, hw = Call("linear", tensors, keywords), hardware(grid="2x2")
    space = call_space(recorded, grid="2x2")
    task = Task(space, hw, {"m": [64]})
    assert task.recorded_call == recorded
    assert any(item["program_config"] for item in keywords_of_drop_ins(task))
    with pytest.raises(UsageError, match="m cannot be changed"):
        Task(space, hw, {"m": [32]})


def test_a_later_discover_knows_the_files_that_the_releases_wrote(tmp_path):
    hw, grid = hardware("blackhole", "12x10"), call("CoreGrid", x=2, y=1)
    tensors = {"input_tensor_a": TensorSpec((64, 128)), "input_tensor_b": TensorSpec((128, 256), "bfloat8_b")}
    keywords = {"activation": "gelu", "core_grid": grid}
    first = Call("linear", {**tensors, "bias": TensorSpec((1, 256))}, keywords, (TensorSpec((64, 256)),))
    files = {TESTS / "released/discovered/linear_64x128x256.py": first}
    for path in TESTS.glob("released/second/discovered/*.py"):
        files[path] = Task(load_space(path), hw).recorded_call
    assert len(files) == 5
    for number, (path, recorded) in enumerate(files.items()):
        (folder := tmp_path / str(number)).mkdir()
        renamed = shutil.copy(path, folder / "renamed.py")
        finding = Findings().of(recorded, op_of(recorded).summarise(recorded), hw)
        finding.usage.add("0", "", None)
        write_spaces([finding], folder, 1)
        assert list(folder.glob("*.py")) == [renamed], path
        assert Task(load_space(renamed), hw).recorded_call == recorded


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize("more", [{}, {"core_grid": "2x2"}, {"op": "minimal_matmul"}])
def test_a_hand_written_entry_is_found_for_one_call_and_neither_drops_nor_repeats_its_activation(more, fused):
    space = linear_space(m=64, k=64, n=64, activation="gelu", activation_fused=fused, **more)
    task = Task(space, hardware(grid="2x2"))
    baseline = task.complete(baseline_from(None, task.fields, task.hw))
    pool, _ = task.valid_configs(space.variants)
    drop_ins = {item.variant: item for item in pool.subset(task.drop_in(pool, baseline))}
    op, today = linear_of(task.problem), task.recipe(baseline)
    own = {**op.call.keywords, "compute_kernel_config": today["compute"], "core_grid": today.get("core_grid")}
    if fused and not more:  # Without a config or a grid ttnn fuses nothing, so this is no model's call.
        assert list(drop_ins.values()) == [baseline] and not task.patterns(baseline, guessed=False)
        return
    for candidate in drop_ins.values():
        patch = task.rewrite(candidate, baseline).keywords
        entry = {
            "grid": "2x2",
            "patterns": task.patterns(baseline, guessed=False),
            "provenance": {"arch": "blackhole", "latency_source": "measured"},
            "drop_in": {"rewrite": {"keywords": patch}},
        }
        counts = []
        for activation in ("gelu", None):
            keywords = {**own, op.names["activation"]: activation}
            key = replace(op.call, keywords=keywords).key
            if Lookup([entry]).find(key, ("blackhole", "2x2")):
                counts.append(
                    [json.dumps(item).lower().count("gelu") for item in (keywords, keywords | patch)]
                )
        ((before, after),) = counts
        assert before == after


@pytest.mark.parametrize(("padding", "whole"), [(0.0, False), (-1e9, True)])
def test_a_mask_whose_padding_hides_nothing_gets_a_space_that_does_not_repair_it(padding, whole):
    tensors = {f"input_tensor_{name}": TensorSpec((1, 1, 40, 32)) for name in "qkv"}
    tensors["attn_mask"] = TensorSpec((1, 1, 40, 40), padding=padding)
    function, keywords = "transformer.scaled_dot_product_attention", {"is_causal": False}
    recorded = Call(function, tensors, keywords, (tensors["input_tensor_q"],))
    finding = Findings().of(recorded, op_of(recorded).summarise(recorded), hardware())
    assert finding.tunable and label(finding.summary) == "sdpa 1x40x40x32"
    assert finding.view.whole == whole
    assert Task(call_space(*finding.recorded), hardware()).ask("inputs")["mask"].padding == padding


def test_the_reference_of_a_masked_prefill_is_torchs():
    values = {f"input_tensor_{name}": torch.randn(2, 2, 40, 32).double() for name in "qkv"}
    values["attn_mask"] = torch.randn(2, 1, 40, 40).double()
    specs = {name: TensorSpec(item.shape) for name, item in values.items()}
    recorded = Call("transformer.scaled_dot_product_attention", specs, {"is_causal": False})
    wanted = torch.nn.functional.scaled_dot_product_attention(*values.values())
    assert torch.allclose(op_of(recorded).reference(recorded, values), wanted)


def test_the_reference_of_paged_decode_follows_the_page_table():
    q, k, v = torch.randn(1, 1, 4, 32).double(), *torch.randn(2, 3, 2, 32, 32).double()
    values = {"input_tensor_q": q, "input_tensor_k": k, "input_tensor_v": v}
    values |= {"page_table_tensor": torch.tensor([[2, 0]]), "cur_pos_tensor": torch.tensor([40])}
    specs = {name: TensorSpec(item.shape) for name, item in values.items()}
    recorded = Call("transformer.paged_scaled_dot_product_attention_decode", specs)
    keys, rows = (torch.cat([cache[2], cache[0]], 1)[None, :, :41] for cache in (k, v))
    wanted = torch.nn.functional.scaled_dot_product_attention(q.transpose(1, 2), keys, rows, enable_gqa=True)
    assert torch.allclose(op_of(recorded).reference(recorded, values), wanted)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: call_space(Call("add", SOFTMAX.tensors)), "takes no program, conv or compute config"),
        (lambda: call_space(replace(SOFTMAX, tensors={"x": TensorSpec((2,), "int32")})), "values of x"),
        (lambda: call_space(replace(SOFTMAX, tensors={"x": TensorSpec((2**16, 2**16))})), "the limit"),
        (lambda: call_space(SOFTMAX, op="nowhere.py:op"), "no file of ops"),
        (lambda: Op("softmax", dict, dict), "a tuple of names"),
    ],
)
def test_what_cannot_be_a_space_is_refused_with_the_reason(make, message):
    with pytest.raises(UsageError, match=message):
        make()


TEXT = st.text(max_size=8) | st.sampled_from(['"""', "\\", "class", "); raise SystemExit #"])
RECIPES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXT | TEXT.map(const),
    lambda inner: (
        st.lists(inner, max_size=30)
        | st.builds(
            lambda name, args, kwargs: call(name, *args, **kwargs),
            TEXT,
            st.lists(inner),
            st.dictionaries(TEXT, inner),
        )
    ),
    max_leaves=12,
)


@settings(max_examples=30)
@given(
    st.dictionaries(TEXT.filter(lambda name: name != "ttnn"), RECIPES, max_size=3), st.floats(allow_nan=False)
)
def test_any_call_comes_back_from_its_source_and_from_the_journal(keywords, padding):
    tensors = {
        "x": TensorSpec((7,), padding=padding),
        "pages": TensorSpec((90,), "int32", values=[*range(90)]),
    }
    recorded = replace(SOFTMAX, tensors=tensors, keywords=keywords, outputs=(tensors["x"],), in_place=("x",))
    names = {"Call": Call, "TensorSpec": TensorSpec, "call": call, "const": const}
    assert eval(f"[{arguments([recorded], {}, 0, 60)}]", names) == [recorded]
    assert Call.from_data(json.loads(json.dumps(asdict(recorded)))) == recorded
