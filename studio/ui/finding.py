"""Finds layers anywhere in a model, be they in groups or in bodies."""

from collections.abc import Iterator
from functools import partial

from studio.graph import Layer
from studio.ops import Analysed
from studio.ui.picker import Choice
from studio.ui.search import best_matches, find_layers
from studio.ui.session import Route, Session
from studio.ui.theme import category_icon

_MOST_FOUND = 100


def layer_choices(session: Session, query: str) -> list[Choice]:
    """Among equal matches, those of the network or body in view come first."""
    here = session.route
    models = sorted(_models(session.document.analysis), key=lambda item: item[0] != here)
    found = [
        (layer.name, _choice(session, route, place, model, layer))
        for route, place, model in models
        for layer in find_layers(query, model, _MOST_FOUND)
    ]
    if query.strip():
        found[:0] = _groups(session, query)
    # The query is repeated so that those found by op or tensor stay in.
    best = best_matches(query, found, lambda item: (item[0], query), _MOST_FOUND)
    return [choice for _, choice in best]


def _models(outermost: Analysed) -> Iterator[tuple[Route, str, Analysed]]:
    pending: list[tuple[Route, str, Analysed]] = [((), "", outermost)]
    for route, place, model in pending:
        yield route, place, model
        for layer in model.network.layers.values():
            for key, body in layer.bodies.items():
                inner = Analysed(body, {}, model.environment)
                pending.append(((*route, (layer.id, key)), f" in {layer.name}", inner))


def _choice(session: Session, route: Route, place: str, model: Analysed, layer: Layer) -> Choice:
    op = model.op(layer)
    go = partial(session.go_to, layer.id, route)
    return Choice(category_icon(op.category.name), layer.name, op.title(layer) + place, go)


def _groups(session: Session, query: str) -> list[tuple[str, Choice]]:
    if (level := session.level) is None:
        return []
    names = {"/".join(path): path for path, held in level.grouping.members.items() if held}
    icon = category_icon("LAYER")
    return [
        (name, Choice(icon, name, "Group", partial(session.go_to_group, names[name])))
        for name in best_matches(query, sorted(names), lambda name: (name,), _MOST_FOUND)
    ]
