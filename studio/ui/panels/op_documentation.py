"""What an op's definition says about it, its ports and its attributes."""

import re
import textwrap

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QPushButton, QVBoxLayout, QWidget

from studio.ops import Op
from studio.ui.text import plain_label

_FOLDED_CHARACTERS = 180
_KEEPS_ITS_LINE = re.compile(r"\s{2,}|\s*([-*|#]|\d+[.)] )|.* = ")


def documentation(op: Op) -> str:
    parts = [_reflowed(op.doc)]
    for heading, entries in (
        ("Inputs", [(port.name, port.doc) for port in op.inputs]),
        ("Outputs", [(port.name, port.doc) for port in op.outputs]),
        ("Attributes", [(key, it.doc) for key, it in op.attributes.items() if not it.hidden]),
    ):
        if lines := [f"• {name}: {' '.join(doc.split())}" for name, doc in entries if doc]:
            parts.append("\n".join([heading, *lines]))
    return "\n\n".join(filter(None, parts))


def _reflowed(text: str) -> str:
    """Joins the lines of prose, which were broken for another width, but not lists or code."""
    lines: list[str] = []
    in_code = continues = False
    for line in text.strip().splitlines():
        if line.lstrip().startswith("```"):
            in_code, continues = not in_code, False
        elif continues and line.strip() and not _KEEPS_ITS_LINE.match(line):
            lines[-1] += f" {line.strip()}"
        else:
            lines.append(line.rstrip())
            continues = bool(line.strip()) and not in_code
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines))


class FoldedText(QWidget):
    def __init__(self, text: str) -> None:
        super().__init__()
        self._whole = text
        is_long = len(text) > _FOLDED_CHARACTERS
        start = re.split(r"\n\n(?:Inputs|Outputs|Attributes)\n", text)[0]
        self._start = textwrap.shorten(start, _FOLDED_CHARACTERS, placeholder=" …")
        self.label = plain_label(self._start if is_long else text, "muted", wrap=True)
        self.label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.more = QPushButton("Show All")
        self.more.setCheckable(True)
        self.more.toggled.connect(self._unfold)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(self.label)
        column.addWidget(self.more, alignment=Qt.AlignmentFlag.AlignLeft)
        self.more.setVisible(is_long)

    def _unfold(self, whole: bool) -> None:
        self.label.setText(self._whole if whole else self._start)
        self.more.setText("Show Less" if whole else "Show All")
