"""Which way a network flows. Flowing across is worked out as flowing down, with x and y swapped."""

from studio.graph import Network, Position

DIRECTION_KEY = "view.direction"
ACROSS = "across"


def flows_across(network: Network) -> bool:
    return network.properties.get(DIRECTION_KEY) == ACROSS


def turned(point: Position, across: bool = True) -> Position:
    return (point[1], point[0]) if across else point
