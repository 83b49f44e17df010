"""The rules of docs/architecture.md that a program can check."""

import ast
import re
from pathlib import Path

import jaxrank1

PACKAGE = Path(jaxrank1.__file__).parent
PAGE = (PACKAGE.parent / "docs" / "architecture.md").read_text("utf-8")
ROWS = re.findall(r"^\| (`.*?) \|", PAGE.split("\n## ")[0], re.MULTILINE)
HEIGHT = {name: -k for k, row in enumerate(ROWS) for name in re.findall(r"`(\w+)", row)}
MODULES = [path for path in PACKAGE.rglob("*.py") if path.parent != PACKAGE or path.stem[0] != "_"]


def layer(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, path
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_the_page_lists_every_layer():
    assert set(HEIGHT) == set(map(layer, MODULES))


def test_imports_point_down():
    assert any(len(path.relative_to(PACKAGE).parts) > 2 for path in MODULES)
    for path in MODULES:
        own = {name.split(".")[1] for name in imports(path) if name.startswith("jaxrank1.")}
        for other in own - {layer(path), "__version__"}:
            assert HEIGHT[other] < HEIGHT[layer(path)], (path, other)


def test_tables_and_reports_need_no_jax():
    for path in MODULES:
        if layer(path) in ("tables", "display", "messages", "options"):
            assert not any(re.match(r"jax\b|jaxrank1\.core", x) for x in imports(path)), path


def test_only_the_profile_asks_what_kind_of_device_there_is():
    asks = re.compile(r"\.platform\b(?!\()|default_backend|__version_info__")
    assert [path.name for path in MODULES if asks.search(path.read_text("utf-8"))] == ["profile.py"]
