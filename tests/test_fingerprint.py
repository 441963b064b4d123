"""Which edits change a variant's fingerprint, and which code a loaded space runs."""

import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from support import ROOT

from autotune.space.fingerprint import covered_files, fingerprints
from autotune.space.loader import blame, load_space
from autotune.space.model import add_import_roots, import_named

SPACE = '''
"""A space."""
import dataclasses, enum, functools, os, types
from pathlib import Path

import numpy as np
from _helper import SIZES, block
from autotune import Space, import_named

space = Space(rows=64, gate="exact", min_pcc=0.999)
space.baseline("one", depth=1)
TILING = types.SimpleNamespace(scale=1.25, steps=[])
alias = TILING
alias.shift = 11
BIG = np.zeros(100_000)
BIG[50_000] = 12
DEPTHS = (1, 2)
TABLE = {}
LEVEL = os.environ.get("KERNEL_LEVEL")

def register(function):
    TABLE[function.__name__] = function

@register
def registered():
    return 13

def configure():
    global LATE
    LATE = 14

configure()

class Mode(enum.Enum):
    FAST = 15

class Base:
    def inherited(self):
        return 16

@dataclasses.dataclass
class Kernel(Base):
    width: int = 17
    HEIGHT = 18

    @property
    def size(self):
        return 19

    @staticmethod
    def static():
        return 20

    @classmethod
    def make(cls):
        return cls(21)

@space.inputs
def inputs():
    return {"x": 22}

@space.reference
def reference(inputs, p):
    return inputs.x * 23

@space.variant(
    depth=DEPTHS, size=SIZES, first=[{"depth": 2}], needs="net.kernels",
    where=lambda depth: depth < 24, recipe=lambda depth: {"block": block() + 25},
)
def one(device, inputs, config):
    two = import_named("net.kernels")  # a comment
    TILING.steps.append(os.path.exists("go"))
    with open("count.txt", "a") as log:
        log.write("x")
    return lambda: two.run(TILING, BIG, TABLE, LATE, LEVEL, Mode.FAST, Kernel.make())

def scaled(factor):
    return lambda device, inputs, config: lambda: factor * 26

space.variant("two", us=(30, 60))(scaled(27))

@space.probe
def alone(device, inputs, config):
    return lambda: 28

if __name__ == "__main__":
    TILING.scale = 29
'''
FILES = {
    "spaces/k.py": SPACE,
    "spaces/_helper.py": "SIZES = (31, 32)\n\ndef block():\n    return 33\n",
    "net/__init__.py": "PACKAGE = 34\n",
    "net/kernels.py": """
        '''The model's kernels.'''
        from pathlib import Path
        import numpy, ttnn
        from . import paths
        try:
            import tuned_configs
        except ImportError:
            pass
        LUT = numpy.load(paths.DATA / "lut.npy")
        def run(*arguments):
            from .deep import inner
            return [paths.HERE / "cpp" / "reader.cpp", f"{paths.HERE}/{arguments[0]}_compute.cpp"]
    """,
    "net/paths.py": "import pathlib\nHERE = pathlib.Path(__file__).parent\nDATA = HERE / 'data'\n",
    "net/deep/inner.py": "DEEP = 35\n",
    "net/unused.py": "UNUSED = 36\n",
    "net/cpp/reader.cpp": '#include <common/math.h>\n#include "near.h"\nint a = 37;  // a remark\n',
    "net/cpp/near.h": "int b = 38;\n",
    "net/cpp/other.cpp": "int c = 39;\n",
    "net/gelu_compute.cpp": "int d = 40;\n",
    "include/common/math.h": "int e = 41;\n",
    "net/data/lut.npy": "42",
    "tuned_configs.py": "# Written by ttnn-autotune.\nENTRIES = [43]\n",
    "count.txt": "44",
}
MODULES = ["net.kernels"]
ONE, TWO, BOTH, NEITHER = {"one"}, {"two"}, {"one", "two"}, set()
EDITS = [
    *((f"{number}", "99", ONE) for number in (*range(11, 22), 33, 34, 35, 37, 38, 40, 41, 42)),
    ("1.25", "1.5", ONE),
    ("+ 25", "+ 99", ONE),
    *((f"{number}", "99", BOTH) for number in (22, 23)),
    ("rows=64", "rows=64, opened_with={'l1_small_size': 1}", BOTH),
    *((f"{number}", "99", TWO) for number in (26, 27)),
    *((f"{number}", "99", NEITHER) for number in (24, 28, 29, 30, 31, 36, 39, 43, 44)),
    ("DEPTHS = (1, 2)", "DEPTHS = (1, 2, 4)", NEITHER),
    ('{"depth": 2}', '{"depth": 1}', NEITHER),
    ('"exact", min_pcc=0.999', '"accurate", min_pcc=0.9', NEITHER),
    ("  # a comment", "\n\n", NEITHER),
    ("  // a remark", "\n/* another\n */", NEITHER),
    ("The model's kernels.", "Kernels.", NEITHER),
]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    return tmp_path


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))


def loaded(folder, name="spaces/k.py"):
    add_import_roots(folder)
    return load_space(folder / name)


def edit(path, old, new):
    """As an edit within one second does, this leaves the file's date as it was."""
    before = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def tiny(body, top=""):
    hooks = "space.inputs(lambda: {})\nspace.reference(lambda inputs, p: 0)\n"
    return f"from autotune import Space\n{top}\nspace = Space()\n{hooks}{textwrap.dedent(body)}"


@pytest.mark.slow
@pytest.mark.parametrize(("old", "new", "changed"), EDITS)
def test_an_edit_changes_the_variants_that_depend_on_it(folder, old, new, changed):
    write(folder, FILES)
    first = loaded(folder)
    (name,) = [name for name, text in FILES.items() if old in text]
    edit(folder / name, old, new)
    before, after = fingerprints(first, MODULES), fingerprints(loaded(folder), MODULES)
    assert {variant for variant in before if before[variant] != after[variant]} == changed


def test_it_is_equal_in_another_folder_and_process_and_after_the_kernel_has_run(folder, monkeypatch):
    for name in "ab":
        write(folder / name, FILES)
    np.save(folder / "a/net/data/lut.npy", np.ones(2))
    np.save(folder / "b/net/data/lut.npy", np.ones(2))
    (folder / "b/tuned_configs.py").unlink()
    (folder / "b/ttnn.py").write_text("")
    space = loaded(folder / "a")
    here = fingerprints(space, MODULES)
    assert "net" not in sys.modules
    assert {"reader.cpp", "math.h", "_helper.py"} <= {path.name for path in covered_files(space, MODULES)}
    program = f"""
        import pathlib, net.kernels
        from autotune.space.loader import load_space
        from autotune.space.fingerprint import fingerprints
        for _ in range(2):
            space = load_space(pathlib.Path("spaces/k.py"))
            space.variants["one"].setup(None, None, None)()
            pathlib.Path("go").touch()
            print(fingerprints(space, {MODULES}))
    """
    words = [sys.executable, "-c", textwrap.dedent(program)]
    env = {**os.environ, "PYTHONPATH": str(ROOT)}
    there = subprocess.run(words, cwd=folder / "b", env=env, text=True, stdout=subprocess.PIPE, check=True)
    assert there.stdout.splitlines() == [str(here)] * 2
    assert fingerprints(space)["one"] != here["one"], "without the model"
    monkeypatch.setenv("KERNEL_LEVEL", "2")
    assert fingerprints(loaded(folder / "a"), MODULES)["one"] != here["one"]


@pytest.mark.parametrize(
    "body",
    [
        "class K:\n    def __init__(self, n): self.n = n\n    def setup(self, *_): return self.n\n"
        "space.variant('v', us=(30, 60))(K(11).setup)",
        "import functools\ndef setup(n, *_): return n\n"
        "space.variant('v', us=(30, 60))(functools.partial(setup, 11))",
        "def times(n):\n    return lambda f: lambda *a: f(*a) * n\n"
        "@space.variant('v', us=(30, 60))\n@times(11)\ndef v(*_): return 1",
        "import numpy\ndef make(a): return lambda *_: a\n"
        "space.variant('v', us=(30, 60))(make(numpy.r_[numpy.zeros(5000), 11, numpy.zeros(5000)]))",
        "N = 11\n@space.variant(us=(30, 60))\ndef v(*_): return globals()['N']",
        "for n in (11,):\n    @space.variant('v', us=(30, 60))\n    def v(*_, n=n): return n",
        "exec('def made(*_): return 11')\nspace.variant('v', us=(30, 60))(made)",
    ],
)
def test_code_is_followed_however_the_variant_is_made(folder, body):
    def of(text):
        write(folder, {"k.py": tiny(text)})
        return fingerprints(loaded(folder, "k.py"))

    assert of(body) == of(body.replace("60", "60, 70")) != of(body.replace("11", "12"))


@pytest.mark.parametrize(
    ("top", "body", "name", "counts"),
    [
        ("import patches", "0", "patches.py", True),
        ("from importlib import import_module", "import_module(f'net.{us}')", "net/fast.py", True),
        ("import runpy", "runpy.run_path('tools/make.py')", "tools/make.py", True),
        ("import sys; sys.path.append('lib')", "__import__('far')", "lib/far.py", True),
        ("import os", "os.path.join('cpp', us + '.cpp')", "cpp/deep/any.cpp", True),
        ("", "open('scale.txt').read()", "scale.txt", True),
        ("", "open('out/' + 'k.cpp', 'w').write(open('k.cpp').read())", "k.cpp", True),
        ("", "open('made.cpp', 'w').write('')", "made.cpp", False),
        ("def note(name): open(name, 'a')", "note('calls.txt')", "calls.txt", False),
        ("import numpy\nCACHE = 'cache.npy'", "numpy.save(CACHE, numpy.load(CACHE))", "cache.npy", False),
    ],
)
def test_what_code_reads_counts_and_what_it_writes_does_not(folder, top, body, name, counts):
    write(folder, {"k.py": tiny(f"@space.variant\ndef v(us):\n    return {body}", top), name: "N = 1"})
    before = fingerprints(loaded(folder, "k.py"))
    edit(folder / name, "1", "2")
    assert (fingerprints(loaded(folder, "k.py")) != before) == counts


def test_a_module_runs_as_it_was_hashed(folder):
    body = "@space.variant\ndef v(*_):\n    import _lazy, shared.part\n    return _lazy.N, shared.part.N"
    write(folder, {"s/k.py": tiny(body), "s/_lazy.py": "N = 1", "shared/part.py": "N = 1"})
    subprocess.run([sys.executable, "-m", "compileall", "-q", folder], check=True)
    first = loaded(folder, "s/k.py")
    for name in ("s/_lazy.py", "shared/part.py"):
        edit(folder / name, "1", "2")
    assert first.variants["v"].setup() == (1, 1)
    second = loaded(folder, "s/k.py")
    assert second.variants["v"].setup() == (2, 2) and fingerprints(first) != fingerprints(second)


def test_each_space_has_its_own_helpers(folder):
    top = "import sys, pathlib\nsys.path.append(str(pathlib.Path(__file__).parent / 'lib'))\nimport _early"
    body = "@space.variant\ndef v(*_):\n    import _late, plain, added\n"
    body += "    return _early.n(), _late.N, plain.N, added.N"
    for number, place in enumerate((".", "a", "b")):
        files = dict.fromkeys(("_late.py", "_inner.py", "lib/added.py"), f"N = {number}")
        files |= {"k.py": tiny(body, top), "_early.py": "def n():\n    import _inner\n    return _inner.N"}
        write(folder / place, files)
    write(folder, {"a/plain.py": "N = 1", "b/plain.py": "N = 2"})
    spaces = [loaded(folder, f"{place}/k.py") for place in (".", "a", "b")]
    for number in (1, 2, 1):
        assert spaces[number].variants["v"].setup() == (number,) * 4
    with blame(spaces[0].path):
        assert import_named("_late").N == 0
    assert len({fingerprints(space)["v"] for space in spaces}) == 3
