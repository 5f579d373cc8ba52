"""What an operation is asked to work on: the model, the selection and the options at one moment."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, ParamSpec

from studio.document import Snapshot
from studio.errors import StudioError
from studio.graph import Layer, LayerId, Network, OutputPort
from studio.ops import Analysed
from studio.progress import Progress, silent
from studio.surgery.operation import Operation, Proposal
from studio.ui.session import Session

P = ParamSpec("P")


class Incomplete(StudioError):
    """No refusal: the user has yet to type or select something."""


@dataclass(frozen=True)
class Request:
    """Holds nothing live, so any thread may use it."""

    snapshot: Snapshot
    selection: tuple[LayerId, ...]
    picked: OutputPort | None  # the port or wire that was clicked
    options: Mapping[str, Any] = field(default_factory=dict)
    progress: Progress = silent
    results: tuple[OutputPort, ...] = ()  # of the selected nodes, where those may be groups

    @staticmethod
    def of(session: Session, options: Mapping[str, Any]) -> Request:
        snapshot = session.document.snapshot()
        layers, picked = tuple(session.real_layers(session.selection)), session.selected_output
        results = _first_tensors(session.model.network, session.selection) if session.level else []
        return Request(
            snapshot,
            layers,
            picked and session.real_port(picked),
            options,
            results=tuple(map(session.real_port, results)),
        )

    def __getitem__(self, option: str) -> Any:
        return self.options[option]

    @property
    def model(self) -> Analysed:
        return self.snapshot.model

    def propose(self, operation: Operation[P], /, *args: P.args, **kwargs: P.kwargs) -> Proposal:
        return operation.propose(self.snapshot, self.progress, *args, **kwargs)

    def required(self, option: str, prompt: str) -> Any:
        if not self.options[option]:
            raise Incomplete(prompt)
        return self.options[option]

    def layers(self) -> list[Layer]:
        if not self.selection:
            raise Incomplete("Select layers on the canvas.")
        return [self.model.network[key] for key in self.selection]

    def tensors(self) -> list[OutputPort]:
        """The picked one, else the first result of each selected layer; an Output's source."""
        if self.picked:
            return [self.picked]
        if self.results:
            return list(self.results)
        return _first_tensors(self.model.network, (layer.id for layer in self.layers()))

    def tensor(self) -> OutputPort:
        if len(tensors := self.tensors()) != 1:
            raise Incomplete("Select one layer or one wire on the canvas.")
        return tensors[0]


def _first_tensors(network: Network, keys: Iterable[LayerId]) -> list[OutputPort]:
    layers = (network[key] for key in keys)
    ends = ((*layer.outputs, *map(network.source_of, layer.inputs)) for layer in layers)
    return list(dict.fromkeys(ports[0] for ports in ends if ports and ports[0]))
