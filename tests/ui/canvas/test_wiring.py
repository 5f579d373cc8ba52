def test_dragging_from_an_output_to_an_input_connects(desk):
    desk.drag(desk.output("relu"), desk.input("add", 1))
    assert (desk.feeder("add", 0), desk.feeder("add", 1)) == (None, "relu")
    desk.assert_one_undo_step()


def test_dragging_from_an_input_to_an_output_connects(desk):
    desk.drag(desk.input("add"), desk.output("x"))
    assert desk.feeder("add") == "x"
    desk.assert_one_undo_step()


def test_a_wire_dropped_on_a_node_takes_its_first_free_input(desk):
    desk.drag(desk.output("x"), desk.node("add"))
    desk.drag(desk.output("relu"), desk.node("add"))
    assert (desk.feeder("add", 0), desk.feeder("add", 1)) == ("x", "relu")


def test_a_wire_replaces_the_one_in_its_input(desk):
    desk.drag(desk.output("x"), desk.input("tanh"))
    assert desk.feeder("tanh") == "x"
    desk.assert_one_undo_step()


def test_a_wire_pulled_out_of_its_input_is_removed(desk):
    desk.drag(desk.input("tanh"), desk.blank)
    assert desk.feeder("tanh") is None
    desk.assert_one_undo_step()


def test_a_wire_moves_to_another_input(desk):
    desk.drag(desk.input("tanh"), desk.input("add"))
    assert (desk.feeder("tanh"), desk.feeder("add")) == (None, "relu")
    desk.assert_one_undo_step()


def test_a_miss_changes_nothing(desk):
    desk.drag(desk.output("x"), desk.blank)
    desk.drag(desk.input("tanh"), desk.node("x"))
    desk.assert_unedited()


def test_a_refused_wire_says_why_and_keeps_the_old_one(desk):
    desk.drag(desk.output("tanh"), desk.input("relu"))
    (reason,) = desk.refusals
    assert "cycle" in reason
    desk.assert_unedited()
