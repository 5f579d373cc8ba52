import pytest

from studio.ui.theme import apply_theme
from studio.ui.window import MainWindow
from tests.ui.driver import Driver


@pytest.fixture
def user(qtbot, qapp):
    """A main window on its start page, and someone to use it."""
    if not qapp.styleSheet():
        apply_theme(qapp)
    window = MainWindow()
    window.resize(1440, 900)
    with qtbot.waitActive(window):
        window.show()
    driver = Driver(qtbot, window)
    yield driver
    window.cancel()
    driver.settle()
    if window.workspace:
        window.workspace.close()
        window.workspace = None
    window.close()
    window.deleteLater()
