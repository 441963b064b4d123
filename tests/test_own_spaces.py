"""Spaces in the user's hands: copies of the shipped ones, the model's table, and a notebook's cells."""

import ast
import importlib
import inspect
import json
import shutil
import sys
import textwrap
from types import SimpleNamespace

import pytest
from jupyter_client.manager import run_kernel
from support import STAND_IN, TESTS

from autotune import Space, UsageError
from autotune.aliases import SHIPPED
from autotune.hardware import hardware
from autotune.space import notebook
from autotune.space.fingerprint import fingerprints
from autotune.space.loader import load_space
from autotune.space.model import model_baseline
from autotune.space.task import Task
from autotune.tuning.bound_space import bind_space
from autotune.tuning.options import Options, Project


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    return tmp_path


def public(module):
    """An op's package imports only what it offers."""
    if module.__name__.removeprefix("autotune.ops.") in ("linear", "attention", "layernorm"):
        return [name for name, item in vars(module).items() if not inspect.ismodule(item)]
    return module.__all__


def test_shipped_spaces_and_their_helpers_import_only_public_names():
    for path in SHIPPED.glob("*.py"):
        tree = ast.parse(path.read_text())
        packages = {}
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("autotune"):
                for alias in node.names:
                    if node.module == "autotune.ops" and alias.name in ("linear", "attention", "layernorm"):
                        packages[alias.name] = importlib.import_module(f"autotune.ops.{alias.name}")
                    else:
                        assert alias.name in public(importlib.import_module(node.module)), path
        for node in ast.walk(tree):
            if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in packages:
                assert node.attr in public(packages[node.value.id]), path


def test_a_copied_file_uses_the_shipped_helper_and_a_copied_folder_its_own(folder):
    shutil.copy(SHIPPED / "fc2.py", folder)
    shutil.copytree(SHIPPED, folder / "mine")
    helper = folder / "mine/_hamer_cmm.py"
    helper.write_text(helper.read_text().replace('f"block:', 'f"mine:'))
    layouts = []
    for path in (folder / "fc2.py", folder / "mine/fc2.py", SHIPPED / "fc2.py"):
        task = Task(load_space(path), hardware())
        layouts.append(task.recipe(task.valid_configs(["cmm"])[0][0])["out_memory"].partition(":")[0])
    assert layouts == ["block", "mine", "block"]


def test_set_goes_beyond_a_list_or_names_the_constraint():
    def valid(variant, **settings):
        return Task(load_space(SHIPPED / "fc2.py"), hardware(), settings).valid_configs([variant])[0]

    assert {config.params["pairs"] for config in valid("cmm", pairs=["5"])} == {5}
    with pytest.raises(UsageError, match=r"pairs=6 together with kb=16.*2 \* pairs \* kb"):
        valid("cmm", pairs=["6"], kb=["16"])
    with pytest.raises(UsageError, match=r"kb=7.*divisors"):
        valid("cmm", kb=["7"])
    with pytest.raises(UsageError, match="In dram_sharded, the built-in rule `applies` refuses"):
        valid("dram_sharded")


CONFIG = """
import types
class CoreCoord(types.SimpleNamespace): pass
class MatmulMultiCoreReuseMultiCast1DProgramConfig(types.SimpleNamespace): pass
def config(depth):
    return MatmulMultiCoreReuseMultiCast1DProgramConfig(
        compute_with_storage_grid_size=CoreCoord(x=12, y=10), in0_block_w=depth,
        out_subblock_h=2, out_subblock_w=2, per_core_M=6, per_core_N=2, mcast_in0=True)
"""
OWN = "def own(grid, fp32_acc): return {'qkv': config(5)}\n"
IMPORT = "from exported import tuned_matmul_configs\n"


@pytest.mark.parametrize(
    ("model", "depth", "note"),
    [
        (OWN + "tuned_matmul_configs = own", 5, None),
        ("tuned_matmul_configs = {'qkv': config(4)}", 4, None),
        (
            OWN + "import exported\ndef tuned_matmul_configs(grid, fp32_acc):\n"
            "    return exported.tuned_matmul_configs(grid, fp32_acc, base=own)",
            5,
            None,
        ),
        (OWN + IMPORT + "def configs(grid): return tuned_matmul_configs(grid, base=own)", 5, None),
        (IMPORT, None, "hamer.vit:tuned_matmul_configs is the exported table"),
        ("def tuned_matmul_configs(grid, fp32_acc): return {}", None, "has no entry for qkv"),
    ],
)
def test_a_renamed_copy_finds_the_models_entry_or_says_so(folder, model, depth, note):
    shutil.copy(SHIPPED / "qkv.py", "renamed.py")
    exported = (TESTS / "released/tuned_configs.py").read_text().replace("import ttnn", "")
    (folder / "exported.py").write_text(exported + "\nENTRIES = []\n")
    (folder / "hamer").mkdir()
    (folder / "hamer/vit.py").write_text(CONFIG + model)
    binding = bind_space(folder / "renamed.py", "card", Options(), Project.load(None))
    device = SimpleNamespace(compute_with_storage_grid_size=lambda: (12, 10))
    baseline, notes = model_baseline(binding.task, binding.job.model_table, device)
    assert (baseline and baseline.params["in0_block_w"]) == depth
    assert [note in text for text in notes] == [True] * bool(note)


@pytest.mark.parametrize(
    ("device", "repo", "noted"), [("card", None, 1), ("estimate", STAND_IN, 1), ("estimate", None, 0)]
)
def test_a_table_that_is_not_read_is_noted_where_it_could_matter(folder, device, repo, noted):
    notes = bind_space(SHIPPED / "qkv.py", device, Options(), Project.load(repo)).notes
    assert ["hamer.vit:tuned_matmul_configs was not read" in note for note in notes] == [True] * noted


CELLS = [
    """
    import dataclasses, enum, json, torch
    import autotune
    from autotune.space.fingerprint import fingerprints
    from autotune.space.loader import file_of, load_space
    torch.manual_seed(0)
    W = torch.randn(32, 64)

    @dataclasses.dataclass
    class Tiling:
        scale: float = 1.0
        @property
        def twice(self):
            return 2 * self.scale

    TILING, Mode = Tiling(), enum.Enum("Mode", "A B")
    mine = autotune.Space()
    mine.baseline("tuned", us=100)
    mine.inputs(lambda: {"x": torch.randn(32, 64), "w": W})
    mine.reference(lambda inputs, p: inputs.x * inputs.w)
    """,
    """
    %%time
    @mine.variant(us=(30, 60, 100))
    def tuned(device, inputs, config):
        import ttnn
        scale = TILING.twice if config.us == 30 and Mode.A else 1
        return lambda: ttnn.launch(lambda: inputs.x.data * inputs.w.data * scale, inputs.x, config.us)
    """,
]


@pytest.mark.slow
def test_a_space_from_a_notebooks_cells_is_tuned_and_fingerprinted(card):
    env = {**card.env, "IPYTHONDIR": str(card.host), "JUPYTER_RUNTIME_DIR": str(card.host)}
    with run_kernel(cwd=str(card.folder), env=env) as kernel:

        def run(*cells):
            for cell in cells:
                reply = kernel.execute_interactive(textwrap.dedent(cell).strip(), timeout=600)["content"]
                assert reply["status"] == "ok", reply["evalue"]

        def value(expression):
            run(f"json.dump({expression}, open('value', 'w'))")
            return json.loads((card.folder / "value").read_text())

        def fingerprint(*cells):
            run(*cells)
            return value("fingerprints(load_space(file_of(mine)))")

        first = fingerprint(*CELLS)
        assert value("autotune.tune(mine, sampler='exhaustive', soak=16)['best']['config']") == {"us": 60}
        assert first == fingerprints(load_space(card.folder / "notebook_spaces/mine.py"))
        assert fingerprint(CELLS[1].replace("60,", "60, 70,")) == first
        assert fingerprint(*CELLS) == first
        edits = ["TILING.scale = 0.5", "W[20, 30] += 1", CELLS[1].replace("else 1", "else 1.5")]
        found = [first, *map(fingerprint, edits), fingerprint(CELLS[0].replace("2 *", "3 *"), CELLS[1])]
        assert len({item["tuned"] for item in found}) == len(found)


def test_a_notebooks_space_that_the_last_release_pickled_still_loads(folder):
    space = Space()
    space.inputs(lambda: {})
    space.reference(lambda inputs, p: 0)
    space.variant("v", us=(1, 2))(lambda device, inputs, config: 0)
    space.from_cells = True
    vars(space).pop("built_on", None)  # It had neither of these members.
    del vars(space.variants["v"])["keywords"]
    task = Task(load_space(notebook.store(space)), hardware())
    first, second = task.valid_configs(["v"])[0]
    assert task.rewrite(second, first).sentences == ["call the v variant with these parameters"]
