"""`discover PROFILE`, on small profiles in the forms that tt-metal writes."""

import csv
import gzip
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autotune.errors import UsageError
from autotune.hardware import hardware
from autotune.model.findings import ranked
from autotune.model.profile import read_profile
from autotune.model.space_files import write_spaces
from autotune.space.loader import load_space
from autotune.space.task import Task

COMPUTE = "ComputeKernelConfig(math_fidelity=HiFi4;math_approx_mode=1;fp32_dest_acc_en=1;packer_l1_acc=0;dst_full_sync_en=0;throttle_level=ThrottleLevel::NO_THROTTLE)"  # noqa: E501
BLOCKS = (
    "in0_block_w=2;out_subblock_h=1;out_subblock_w=1;out_block_h=1;out_block_w=2;per_core_M=1;per_core_N=2"
)
DRAM = "DEV_1_DRAM_INTERLEAVED"


def mcast(grid="(x=4;y=2)", more="fused_activation=std::nullopt"):
    members = f"compute_with_storage_grid_size={grid};{BLOCKS};transpose_mcast=0;{more};fuse_batch=1"
    return f"MatmulMultiCoreReuseMultiCastProgramConfig({members})"


def op(code, ns, inputs=(), output=None, device=0, cores=8, memories=(), **attributes):
    row = {"OP CODE": code, "OP TYPE": "tt_dnn_device", "DEVICE ID": device, "DEVICE ARCH": "blackhole"}
    attributes = {"compute_kernel_config": COMPUTE, **attributes}
    row["ATTRIBUTES"] = "{" + "; ".join(f"'{name}': '{text}'" for name, text in attributes.items()) + "}"
    row |= {"CORE COUNT": cores, "AVAILABLE WORKER CORE COUNT": 110, "DEVICE KERNEL DURATION [ns]": ns}
    row |= {"DEVICE FW START CYCLE": 5000, "DEVICE FW END CYCLE": 7000, "DEVICE FW DURATION [ns]": 2000}
    shapes = {**{f"INPUT_{n}": (*inputs, *[None] * 4)[n] for n in range(4)}, "OUTPUT_0": output}
    for name, shape in shapes.items():
        sizes = (1, 1, *shape)[-4:] if shape else [None] * 4
        for axis, size in zip("WZYX", sizes, strict=True):
            row[f"{name}_{axis}_PAD[LOGICAL]"] = (
                size and f"{-(-size // 32) * 32 if axis in 'YX' else size}[{size}]"
            )
        row[f"{name}_LAYOUT"], row[f"{name}_DATATYPE"] = shape and "TILE", shape and "BFLOAT16"
        row[f"{name}_MEMORY"] = shape and dict(memories).get(name, DRAM)
    return {**row, "PM IDEAL [ns]": 1}


def matmul(ns, m=64, code="MatmulDeviceOperation", **more):
    return op(code, ns, [(m, 128), (128, 256)], (m, 256), **{"transpose_b": "false", **more})


def signpost(text):
    return {"OP CODE": text, "OP TYPE": "signpost"}


def text_of(rows, without=(), **dialect):
    names = [name for name in matmul(0) if name not in without]
    writer = csv.DictWriter(text := io.StringIO(), names, extrasaction="ignore", **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "profile.csv"
        content = text_of(content, **options) if isinstance(content, list) else content
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        found = read_profile(path, None, None)
        return [op.as_json() for op in ranked(found.items.values())], " ".join(found.notes)

    return read


@pytest.mark.slow
def test_a_profile_becomes_spaces_that_study_completes(run):
    heads = (1, 2, 64, 64)
    attention = "SDPAProgramConfig(compute_with_storage_grid_size=11-10;sub_core_grids=std::nullopt;q_chunk_size=32;k_chunk_size=64;exp_approx_mode=0;max_cores_per_head_batch=16)"  # noqa: E501
    rows = [
        *(matmul(9000 + 100 * chip, device=chip, program_config=mcast()) for _ in "ab" for chip in range(8)),
        op("Conv2d", 50_000),
        op("SDPAOperation", 8000, [heads] * 3, heads, is_causal="false", program_config=attention),
        op("LayerNormDeviceOperation", 7000, [(64, 128), (1, 128)], (64, 128),
           norm_type="LayerNormType::RMSNORM", eps="1e-06"),
        matmul(6000, code="MinimalMatmulDeviceOperation", chunks=1, dim=-1, config="std::nullopt"),
        matmul(9600, transpose_b="true"),
    ]  # fmt: skip
    run.write("profile.csv", text_of(rows))
    done = run("discover", "profile.csv", "--out", "found", "--json")
    conv, linear, turned, *others = json.loads(done.stdout)
    assert (conv["op"], conv["share"], conv["tunable"]) == ("Conv2d", 0.5, False)
    assert [linear[key] for key in ("m", "k", "n", "calls", "device_time_us")] == [64, 128, 256, 2, 19.4]
    assert (turned["share"], turned["baseline"]["variant"]) == (0.096, "default")
    assert "transpose_b=True" in (run.folder / turned["space"]).read_text()
    assert [row["op"] for row in others] == ["sdpa", "rms_norm", "minimal_matmul"]
    assert "study found --time 8h --arch blackhole --grid 11x10" in done.stderr

    run("study", "found", "--trials", 2)
    baselines = {row["space"]: row for row in run.results() if row["is_baseline"]}
    assert [(row["status"], row["grid"]) for row in baselines.values()] == [("ok", "11x10")] * 5
    expected = {"in0_block_w": 2, "grid_x": 4, "grid_y": 2, "math_fidelity": "HiFi4", "packer_l1_acc": False}
    assert expected.items() <= baselines["matmul_64x128x256"]["config"].items()
    assert baselines["sdpa_2x64x64x64"]["config"]["k_chunk_size"] == 64

    text = run("discover", "profile.csv").stdout
    assert "50.0% of the device time" in text and "By distance from the roofline" in text


def test_both_spellings_of_a_grid_are_one_kernel(read):
    newer = mcast("4-2", "fused_activation=std::nullopt;allowed_worker_cores={[0-0 - 3-1]}")
    (row,), _ = read(
        [matmul(1000, program_config=mcast()), matmul(3000, code="Matmul", program_config=newer)]
    )
    assert (row["calls"], row["device_time_us"], row["baseline"]["variant"]) == (2, 4, "mcast2d")


def test_an_older_profile_shows_its_chip_by_its_clock_and_its_grids(read):
    rows = [signpost("start"), op("Conv", 1, cores=20, config="Conv(grid_size=(x=5;y=4))"), matmul(5, m=50)]
    text = text_of([*rows, signpost("stop")], without=("DEVICE ARCH", "AVAILABLE WORKER CORE COUNT"))
    (row, _), notes = read(text)
    assert (row["arch"], row["grid"], row["m"], row["sites"]) == ("wormhole_b0", "5x4", 50, ["after start"])
    assert "--arch" in notes and "--grid" in notes
    (row, _), _ = read(text.replace("_PAD[LOGICAL]", "").replace("64[50]", "64").replace("1[1]", "1"))
    assert (row["m"], row["tunable"]) == (64, True)


def test_shards_that_the_profile_leaves_out_are_marked_as_inferred(tmp_path):
    asked = "MemoryConfig(memory_layout=TensorMemoryLayout::BLOCK_SHARDED;buffer_type=BufferType::L1;shard_spec=std::nullopt)"  # noqa: E501
    memories = dict.fromkeys(["INPUT_0", "OUTPUT_0"], "DEV_0_L1_BLOCK_SHARDED")
    row = matmul(1000, program_config=mcast(), output_mem_config=asked, memories=memories)
    (tmp_path / "p.csv").write_text(text_of([row]))
    (finding,) = read_profile(tmp_path / "p.csv", None, None).items.values()
    write_spaces([finding], tmp_path, 1)
    space = load_space(finding.file)
    assert (space.fields["in_memory"], space.fields["out_memory"]) == ("block:2x2:32x64", "block:4x2:32x64")
    assert space.inferred == ("in_memory",)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"compute_kernel_config": "std::nullopt"}, "lacks its compute config"),
        ({"program_config": mcast("(x=1;y=1)")}, "do not cover"),
        ({"program_config": mcast("somewhere")}, "could not be read"),
        ({"memories": {"INPUT_0": "DEV_0_L1_HEIGHT_SHARDED"}}, "the input is sharded"),
    ],
)
def test_a_call_that_no_space_makes_exactly_is_listed_with_its_reason(read, change, reason):
    (row,), _ = read([matmul(1000, **change)])
    assert (row["tunable"], row["share"]) == (False, 1) and reason in row["reason"]


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        ({"compute_kernel_config": COMPUTE.replace("sync_en=0", "sync_en=1")}, "dst_full_sync_en=True"),
        ({"compute_kernel_config": COMPUTE.replace("NO_THROTTLE", "LEVEL_2")}, "ThrottleLevel.LEVEL_2"),
        (
            {"program_config": mcast(more="fused_activation=UnaryWithParam(op_type=UnaryOpType::SQRT)")},
            "SQRT",
        ),
        ({"program_config": mcast(more="allowed_worker_cores={[1-0 - 4-1]}")}, '"CoreCoord", 4, 1'),
        ({"output_tile": "Tile(tile_shape={16; 32})"}, "[16, 32]"),
    ],
)
def test_a_matmul_that_no_field_expresses_is_kept_as_its_call(tmp_path, change, kept):
    (tmp_path / "p.csv").write_text(text_of([matmul(1000, **change)]))
    (finding,) = read_profile(tmp_path / "p.csv", None, None).items.values()
    write_spaces([finding], tmp_path, 1)
    task = Task(load_space(finding.file), finding.hw)
    assert kept in finding.file.read_text() and [task.recorded_call] == finding.recorded


def test_a_convolution_becomes_a_space_and_a_bare_row_gets_its_reason(tmp_path):
    window = "SlidingWindowConfig(batch_size=1; input_hw=(8;8); window_hw=(3;3); stride_hw=(2;2); padding=((1; 0); (1; 1)); dilation_hw=(1;1))"  # noqa: E501
    row = op(
        "OptimizedConvNew", 9000, [(100, 32), (288, 64)], (16, 64),
        memories={"INPUT_0": "DEV_0_L1_HEIGHT_SHARDED"},
        sliding_window_config=window, input_tensor_shape="{1; 8; 8; 32}", output_channels=64,
        activation="relu", block_config="OptimizedConvBlockConfig(act_block_h_ntiles=2)",
    )  # fmt: skip
    (tmp_path / "p.csv").write_text(text_of([row, op("Conv2d", 10, [(64, 32)], (64, 32))]))
    conv, bare = read_profile(tmp_path / "p.csv", None, None).items.values()
    write_spaces([conv], tmp_path, 1)
    assert (conv.file.name, conv.summary["op"]) == ("conv2d_8x8x32x64x3x3.py", "OptimizedConvNew")
    (call,) = conv.recorded
    assert (call.keywords["stride"], call.keywords["padding"]) == ([2, 2], [1, 0, 1, 1])
    assert call.members("conv_config")["act_block_h_override"] == 64
    assert load_space(conv.file).opened_with["l1_small_size"] and "sliding window" in bare.reason


@pytest.mark.parametrize("witness", ["DEVICE FW DURATION [ns]", "OP TO OP LATENCY [ns]"])
def test_an_impossible_duration_is_named_and_does_not_decide_the_ranking(read, witness):
    rows = [matmul(1900), op("Tilize", 100), op("Tilize", 7 * 10**9)]
    text = text_of(rows)
    if "LATENCY" in witness:
        text = text.replace("DEVICE FW DURATION [ns]", witness).replace(
            "7000000000,5000,7000,2000", "7000000000,5000,7000,-6999990000"
        )
    (first, second), notes = read(text)
    assert (first["op"], second["device_time_us"]) == ("matmul", 0.2)
    assert "impossible durations" in notes and "from line 4" in notes


ROWS = [signpost("go"), matmul(1500, program_config=mcast()), op("Conv", 2500), matmul(3500, m=32)]


def test_a_spreadsheet_changes_nothing(read):
    expected = read(ROWS)
    saved = text_of(ROWS, delimiter=";").replace(";1500;", ";1,50E+03;")
    assert read(f"My model\r\n\r\n{saved};;;\r\n".encode("utf-16")) == expected
    for label in ("Total", "Summe", "合計", "Итого"):
        rows, notes = read([*ROWS, {"OP CODE": label, "CORE COUNT": 24, "DEVICE KERNEL DURATION [ns]": 7500}])
        assert rows == expected[0] and "totals" in notes
    assert read(text_of(ROWS).replace("': '", "':\xa0'")) == expected
    assert read("".join(line.rstrip(",") + "\n" for line in text_of(ROWS).splitlines())) == expected


def test_a_total_is_known_by_its_sum_where_rows_have_no_type(read):
    rows, notes = read("OP CODE,DEVICE KERNEL DURATION [ns]\nTilize,1000\nSlice,3000\nYhteensä,4000\n")
    assert [row["share"] for row in rows] == [0.75, 0.25] and "totals" in notes


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("marker", ["3500", "math_fidelity", "TILE"])
def test_a_truncated_profile_keeps_its_whole_rows(read, marker, quoting):
    text = text_of(ROWS, quoting=quoting)
    rows, notes = read(text[: text.rindex(marker) + 2])
    assert rows == read(ROWS[:-1])[0] and "truncated in line 5" in notes


def test_damage_and_times_that_are_none_are_reported(read):
    rows, notes = read(gzip.compress(text_of([matmul(n) for n in range(2000)]).encode())[:-3000])
    assert 0 < rows[0]["calls"] < 2000 and "truncated or damaged" in notes
    (row,), notes = read([matmul(2000), matmul(""), matmul("nan"), matmul(-5)])
    assert (row["calls"], row["device_time_us"]) == (4, 8) and "no times: 2" in notes
    assert "blank" in notes and "MatmulDeviceOperation (3, from line 3)" in notes


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n1,2\n", "no header row"),
        ("\0\1\0\0", "not a text file"),
        (text_of([]), "no ops"),
    ],
    ids=range(4),
)
def test_a_file_that_is_no_profile_is_refused(run, content, message):
    run.write("file.csv", content)
    done = run("discover", "file.csv", "--out", "found", "--json", status=2)
    assert message in done.stderr and not done.stdout and not (run.folder / "found").exists()


def test_edited_and_renamed_files_survive_another_run(run):
    def discover(repeats):
        run.write("profile.csv", text_of([matmul(5, m) for m in (32, 64, 96, 128)] * repeats))
        return run("discover", "profile.csv", "--out", "found").stderr

    discover(1)
    edited, renamed, replaced, plain = (
        run.folder / f"found/matmul_{m}x128x256.py" for m in (32, 64, 96, 128)
    )
    edited.write_text(mine := edited.read_text() + "# mine\n")
    renamed = renamed.rename(run.folder / "found/qkv.py")
    replaced.write_text("# all mine\n")
    message = discover(3)
    assert (edited.read_text(), replaced.read_text()) == (mine, "# all mine\n")
    assert edited.name in message and replaced.name in message
    assert load_space(renamed).calls == load_space(plain).calls == 3
    assert len(list((run.folder / "found").iterdir())) == 4


TEXT = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=12)
PIECES = st.sampled_from(
    ['"""', "\nraise SystemExit\n", "=", "(", ")", "{", "-1", "0", "1e99", "99999999999", ";"]
)


@settings(max_examples=60)
@given(st.data())
def test_whatever_a_profile_holds_no_time_is_lost_and_every_file_loads(tmp_path_factory, data):
    rows = [signpost(data.draw(TEXT | PIECES))]
    for ns in data.draw(st.lists(st.integers(1, 10**8), min_size=1, max_size=4)):
        row = matmul(ns, data.draw(st.integers(1, 64)), program_config=mcast())
        name = data.draw(st.sampled_from(["ATTRIBUTES"] * 20 + [name for name in row if "PUT_" in name]))
        text = str(row[name])
        start = data.draw(st.integers(0, len(text)))
        rows.append(
            {
                **row,
                name: text[:start] + data.draw(TEXT | PIECES) + text[start + data.draw(st.integers(0, 3)) :],
            }
        )
    folder = tmp_path_factory.mktemp("profile")
    (folder / "p.csv").write_text(text_of(rows), "utf-8")
    findings = list(read_profile(folder / "p.csv", None, "11x10").items.values())
    total = sum(row["DEVICE KERNEL DURATION [ns]"] for row in rows[1:]) / 1e3
    assert sum(op.time_us for op in ranked(findings)) == pytest.approx(total)
    write_spaces(findings, folder, 1)
    for finding in findings:
        assert bool(finding.file) != bool(finding.reason)
        if finding.file:
            task = Task(load_space(finding.file), hardware(grid="11x10"))
            assert task.ask("baseline") == finding.baseline


def test_an_arch_that_we_do_not_know_is_named(read):
    with pytest.raises(UsageError, match="grayskull"):
        read([{**matmul(5), "DEVICE ARCH": "grayskull"}])
