import re
import runpy
from collections import Counter
from pathlib import Path

from PySide6.QtGui import QKeySequence

DOCS = Path(__file__).parents[2] / "docs"
GUIDE = (DOCS / "editor.md").read_text("utf-8")
SCRIPT = runpy.run_path(str(DOCS / "make_shortcuts.py"))


def test_the_table_of_shortcuts_is_current():
    assert SCRIPT["current_page"]() == GUIDE, "Run docs/make_shortcuts.py"


def test_no_two_commands_share_keys():
    keys = Counter(QKeySequence(k).toString() for *_, keys in SCRIPT["shortcuts"]() for k in keys)
    assert "Ctrl+S" in keys
    assert [key for key, count in keys.items() if count > 1] == []


def test_the_guide_links_each_page_and_no_missing_one():
    linked = {DOCS / target for target in re.findall(r"\]\(([^)#]+)", GUIDE)}
    assert [path for path in linked if not path.exists()] == []
    assert set((DOCS / "editor").glob("*.md")) <= linked
