import re
from pathlib import Path

import jaxrank1

LAYERS = ["core", "tables", "display", "solver", "inference", "study", "cli"]


def test_imports_point_down():
    for height, layer in enumerate(LAYERS):
        for path in (Path(jaxrank1.__file__).parent / layer).glob("*.py"):
            imported = re.findall(
                r"(?:from|import) jaxrank1(?:\.| import )(\w+)", path.read_text("utf-8")
            )
            assert not set(imported) & set(LAYERS[height + 1 :]), path
