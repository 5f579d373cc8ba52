def test_a_bound_typed_in_the_inspector_shows_on_the_wire(user):
    user.new()
    user.add("Input")
    name = user.network[user.workspace.session.current].name
    user.enter("..100, 3", user.workspace.inspector.form.editors["shape"].widget)
    assert user.workspace.inspector.form.editors["shape"].widget.text() == "≤100, 3"
    user.click(name)
    user.add("Relu")
    labels = user.canvas._stage.labels.of(user.network[name].id)
    assert any("≤100×3" in label.text for label in labels)
