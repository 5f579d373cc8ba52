"""A network as it is drawn, kept current from change sets."""

from collections.abc import Collection, Iterable, Mapping

from studio.document.layout.annotations import ANNOTATIONS_KEY, Annotations
from studio.document.layout.arrangement import arrange_faces
from studio.document.layout.boxes import Box, BoxIndex
from studio.document.layout.columns import NODE_GAP
from studio.document.layout.direction import flows_across, turned
from studio.document.layout.faces import LINE_HEIGHT, Face, face_of, host_of
from studio.document.layout.names import Names
from studio.document.layout.placement import beside_neighbours, free_spot
from studio.document.layout.routing import CLEARANCE
from studio.document.layout.wires import Wires, is_widely_shared
from studio.graph import ChangeSet, Connection, InputPort, LayerId, Port, Position
from studio.ops import Analysed
from studio.progress import Progress, silent, tracked

# More new layers than this are arranged as a group, beside the rest.
_MAX_PLACED_SINGLY = 40


class Diagram:
    def __init__(self, model: Analysed, progress: Progress = silent) -> None:
        self.model = model
        self.faces: dict[LayerId, Face] = {}
        self.hosts: dict[LayerId, InputPort] = {}  # of the folded constants
        self.nodes: BoxIndex[LayerId] = BoxIndex()
        self.wires = Wires(self.nodes, flows_across(model.network))
        self.annotations = Annotations(model.network, self.nodes.boxes.get)
        self.names = Names()
        self.version = 0  # counts the changes to the picture
        self.touched: set[LayerId] = set()  # for a view to read and clear
        # What the diagram chose for layers without a position; for `document.place`.
        self.automatic: dict[LayerId, Position] = {}
        self._former_rows: dict[LayerId, Position] = {}
        layers = model.network.layers.keys()
        self._measure(layers, progress)
        self._position(layers, model.network.positions, progress)
        self._connect(tracked(model.network.sources, "Drawing wires", progress))
        for target in tracked(self.wires.shortest_first(self.wires.unrouted), "Routing", progress):
            self.wires.route(target)

    @property
    def across(self) -> bool:
        return self.wires.across

    def update(self, change: ChangeSet) -> None:
        """Catch up with a change that the network has already undergone."""
        network = self.model.network
        reshaped = {*change.layers, *(network.layers if change.affects_properties else ())}
        if flows_across(network) != self.across:
            self.wires.turn(not self.across)
            reshaped.update(network.layers)
        if ANNOTATIONS_KEY in change.properties:
            self.annotations.read(network)
        for target, sources in change.sources.items():
            reshaped.update(port.layer for port in (target, *sources) if port)
        for layer in change.layers.keys() & network.layers.keys():
            reshaped.update(network.predecessors(layer))  # its ports' roles decide what folds
        # Whether a constant has a position decides that too.
        reshaped.update(layer for layer, ends in change.positions.items() if None in ends)
        for layer in list(reshaped):
            hosts = self.hosts.get(layer), layer in network.layers and host_of(self.model, layer)
            reshaped.update(host.layer for host in hosts if host)
            if any(hosts) and layer in network.layers:
                users = network.successors(layer)  # a shared number has a row in each
                if not all(hosts) or layer in change.layers or len(users) <= 2:
                    reshaped.update(users)
        folded = reshaped & self.hosts.keys()
        self._former_rows = {layer: self.box_of(layer).centre for layer in folded}
        self._measure(reshaped)
        self.move(reshaped | change.positions.keys(), network.positions)
        self._connect(change.sources)

    def move(self, layers: Collection[LayerId], positions: Mapping[LayerId, Position]) -> None:
        """Draw these layers there, whatever the network says, as during a drag."""
        before = {layer: self.nodes.boxes.get(layer) for layer in layers}
        self._position(layers, positions, silent)
        self.annotations.follow(layers)
        self.version += 1
        network = self.model.network
        targets: set[InputPort] = set()
        for layer, old in before.items():
            new = self.nodes.boxes.get(layer)
            for box in filter(None, (old, new) if old != new else ()):
                self.wires.disturb(box.grown(*turned((2 * CLEARANCE, 0), self.across)))
            if layer in network.layers:
                targets.update(network.layers[layer].inputs)
                targets.update(wire.target for wire in network.outgoing(layer))
        self._connect(targets)

    def node_of(self, layer: LayerId) -> LayerId:
        """The layer itself, or the one that it is folded into."""
        return self.hosts[layer].layer if layer in self.hosts else layer

    def box_of(self, layer: LayerId) -> Box:
        """A layer's node, or a folded constant's row."""
        return self.row_box(self.hosts[layer]) if layer in self.hosts else self.nodes.boxes[layer]

    def row_box(self, port: InputPort) -> Box:
        node, (_, y) = self.nodes.boxes[port.layer], self.port_point(port)
        return Box(node.left, y - LINE_HEIGHT / 2, node.right, y + LINE_HEIGHT / 2)

    def port_point(self, port: Port) -> Position:
        """A folded constant's output is where its row's input is."""
        port = self.hosts.get(port.layer, port)
        x, y = self.nodes.boxes[port.layer].centre
        socket = self.faces[port.layer].sockets[port]
        return x + socket.x, y + socket.y

    def outline(self) -> Box | None:
        """Around all nodes, frames and notes."""
        boxes = [*self.nodes.boxes.values(), *self.annotations.boxes.values()]
        return Box.union(boxes) if boxes else None

    def _measure(self, layers: Collection[LayerId], progress: Progress = silent) -> None:
        for key in tracked(layers, "Measuring layers", progress):
            self.faces.pop(key, None)
            self.hosts.pop(key, None)
            self.names.discard(key)
            if layer := self.model.network.layers.get(key):
                if host := host_of(self.model, key):
                    self.hosts[key] = host
                else:
                    self.faces[key] = face_of(self.model, layer)
                    self.names.put(key, layer.name)

    def _position(
        self, layers: Collection[LayerId], positions: Mapping[LayerId, Position], progress: Progress
    ) -> None:
        self.touched.update(layers)
        unplaced = {}
        for layer in layers:
            if layer in self.faces and layer in positions:
                self._put(layer, positions[layer])
            else:
                self.nodes.discard(layer)
                if layer in self.faces:
                    unplaced[layer] = self.faces[layer]
        if self.nodes.boxes and len(unplaced) <= _MAX_PLACED_SINGLY:
            self._place_singly(unplaced)
        if unplaced:
            left, top = self._corner_beside()
            for layer, (x, y) in arrange_faces(self.model, unplaced, progress).items():
                self._choose(layer, (left + x, top + y))

    def _place_singly(self, unplaced: dict[LayerId, Face]) -> None:
        """Takes out of `unplaced` all that is wired, however indirectly, to a placed layer."""
        for _ in range(len(unplaced)):
            for layer in sorted(unplaced):
                face = unplaced[layer]
                if spot := beside_neighbours(self.model.network, self.nodes, layer, face):
                    self._choose(layer, spot)
                    del unplaced[layer]
        # A constant that has just lost its only user belongs where that is, or was.
        for layer in unplaced.keys() & self._former_rows.keys():
            face = unplaced.pop(layer)
            wanted = Box.at(self._former_rows[layer], face.width, face.height)
            self._choose(layer, free_spot(self.nodes, wanted, may_sink=False))

    def _corner_beside(self) -> Position:
        if not self.nodes.boxes:
            return 0, 0
        outline = Box.union(self.nodes.boxes.values()).turned(self.across)
        return turned((outline.right + 2 * NODE_GAP, outline.top), self.across)

    def _choose(self, layer: LayerId, centre: Position) -> None:
        self.automatic[layer] = centre
        self._put(layer, centre)

    def _put(self, layer: LayerId, centre: Position) -> None:
        face = self.faces[layer]
        self.nodes.put(layer, Box.at(centre, face.width, face.height))

    def _connect(self, targets: Iterable[InputPort]) -> None:
        for target in targets:
            source = self.model.network.source_of(target)
            if source is None or source.layer in self.hosts:
                self.wires.discard(target)
            else:
                ends = self.port_point(source), self.port_point(target)
                shared = is_widely_shared(self.model, source)
                self.wires.put(Connection(source, target), *ends, shared)
