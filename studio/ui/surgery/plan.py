"""How the dialog offers an operation."""

from collections.abc import Callable
from dataclasses import dataclass

from studio.surgery import Proposal
from studio.ui.session import Session
from studio.ui.surgery.fields import Field
from studio.ui.surgery.request import Request


@dataclass(frozen=True)
class Plan:
    doc: str
    propose: Callable[[Request], Proposal]  # runs in the background
    fields: Callable[[Session], dict[str, Field]] = lambda _: {}
    on_selection: bool = True
    keeps_results: bool = False  # so the weights that it rewrites are no loss
