import studio
from studio.ui.settings import remember_file
from tests.ui.driver import LEFT


def test_a_templates_card_opens_it_and_runs_it(user):
    user.qtbot.mouseClick(user.window.start_page.cards["LSTM tagger"], LEFT)
    user.wait(lambda: user.workspace and user.workspace.runs.result)
    assert user.tensor_of("softmax").shape == (1, 12, 9)
    assert not user.document.modified


def test_the_file_menu_has_the_templates(user):
    user.window.commands["template_unet"].trigger()
    user.settle()
    assert "bottleneck" in user.network.names


def test_recent_files_open_and_all_fits_a_small_screen(user, tmp_path):
    page, paths = user.window.start_page, [tmp_path / f"<b>{'n' * 20 * n}.onnx" for n in range(8)]
    for path in paths:
        studio.from_template("residual-block").save(path)
        remember_file(path)
    paths.pop().unlink()
    for _ in range(2):
        page.hide()
        page.show()
    user.window.resize(1280, 680)  # what a title bar leaves of 720
    user.qtbot.wait(1)
    assert list(page.recent) == paths[:0:-1]
    assert user.window.minimumSizeHint().boundedTo(user.window.size()).height() < 680
    assert user.window.width() == 1280
    user.qtbot.mouseClick(page.recent[paths[3]], LEFT)
    user.settle()
    assert user.document.path == paths[3]
