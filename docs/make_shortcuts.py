"""Rewrites the table at the end of editor.md from the table of commands."""

from pathlib import Path

from studio.ui.actions import MENUS, NEW_MENU

PAGE = Path(__file__).with_name("editor.md")
_HEAD = "| Menu | Command | Keys |\n|---|---|---|\n"


def shortcuts() -> list[tuple[str, str, list[str]]]:
    rows = []
    for menu, commands in [("File", NEW_MENU), *MENUS.items()]:
        for command in filter(None, commands):
            # Keys that the canvas handles itself follow a tab in the text.
            label, *canvas_keys = command.text.replace("&", "").split("\t")
            if keys := list(dict.fromkeys([*canvas_keys, *command.keys])):
                rows.append((menu.replace("&", ""), label.rstrip("…"), keys))
    return rows


def current_page() -> str:
    guide, _, _ = PAGE.read_text("utf-8").partition(_HEAD)
    rows = (f"| {menu} | {label} | {' or '.join(keys)} |\n" for menu, label, keys in shortcuts())
    return guide + _HEAD + "".join(rows)


if __name__ == "__main__":
    PAGE.write_text(current_page(), "utf-8")
