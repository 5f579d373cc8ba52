import pytest
from PySide6.QtCore import QSettings

from studio.ui.theme import apply_theme
from studio.ui.window import MainWindow
from tests.ui.driver import Driver


@pytest.fixture(autouse=True)
def own_settings(tmp_path_factory, monkeypatch):
    """Each test starts with none, here and in an editor that it starts."""
    folder = str(tmp_path_factory.mktemp("settings"))
    monkeypatch.setenv("XDG_CONFIG_HOME", folder)
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, folder)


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
    for workspace in list(window.tabs.workspaces):
        window.discard(workspace)
    window.close()
    window.deleteLater()
    qapp.clipboard().clear()  # the offscreen platform would free it after Python has ended
