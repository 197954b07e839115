"""Every Python block of the manual runs, and every example in a docstring gives what it shows."""

import doctest
import importlib
import os
import re
import sys
import types
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```python[^\n]*\n(.*?)^```", re.MULTILINE | re.DOTALL)
EXTRAS = {
    "flax",
    "optax",
    "jax",
    "jaxmarl",
    "ray",
    "sb3_contrib",
    "stable_baselines3",
    "tensorboard",
    "torch",
}


def text_of(path):
    return path.read_text(encoding="utf-8")


PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for folder in ("mce_envs", "agents", "baselines")
    for directory, _, names in os.walk(ROOT / folder)
    for path in (Path(directory, name) for name in names if name.endswith(".py"))
}


@pytest.mark.parametrize(
    "page",
    sorted(page for page in PAGES if BLOCK.search(text_of(page))),
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_the_python_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module = types.ModuleType("page")
    monkeypatch.setitem(sys.modules, "page", module)
    text = text_of(page)
    try:
        for block in BLOCK.finditer(text):
            padding = "\n" * text.count("\n", 0, block.start(1))  # keeps the page's line numbers
            exec(compile(padding + block[1], str(page), "exec"), vars(module))
    except ModuleNotFoundError as error:
        if error.name not in EXTRAS:
            raise
        pytest.skip(f"{error.name} is not installed")


@pytest.mark.parametrize(
    "name", sorted(n for n, path in SOURCES.items() if ">>> " in text_of(path))
)
def test_the_docstring_examples(name):
    module = importlib.import_module(name if name.startswith("mce_envs") else f"mce_envs.{name}")
    failed, attempted = doctest.testmod(module)
    assert attempted > 0
    assert failed == 0
