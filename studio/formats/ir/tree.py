"""XML in and out, and a form of it that layers' records can hold."""

import re
from typing import Any, TypeAlias
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser, ParseError

from studio.errors import FormatError

Frozen: TypeAlias = tuple[Any, ...]  # tag (None for a comment), attributes, text, tail, children

# Each TensorIterator adds three levels. The limit is what lets this package recurse.
MAX_DEPTH = 100

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def parse(data: bytes) -> Element:
    parser = DefusedXMLParser(target=ElementTree.TreeBuilder(insert_comments=True))
    try:
        parser.feed(data)
        root: Element = parser.close()
    except DefusedXmlException:
        raise FormatError("Its XML declares entities, which no model does.") from None
    except (ParseError, LookupError, ValueError) as error:
        raise FormatError(f"Its XML is damaged or cut short ({error}).") from None
    level = [root]
    for _ in range(MAX_DEPTH):
        level = [child for parent in level for child in parent]
    if level:
        raise FormatError(f"Its XML is nested more than {MAX_DEPTH} levels deep.")
    return root


def serialise(root: Element) -> bytes:
    ElementTree.indent(root, "\t")
    text = ElementTree.tostring(root, "unicode")
    if found := _NOT_IN_XML.search(text):
        around = text[max(found.start() - 20, 0) : found.end() + 20]
        raise FormatError(f"XML cannot hold the character {found[0]!r} in {around!r}. Remove it.")
    return f'<?xml version="1.0" ?>\n{text}\n'.encode()


def freeze(element: Element) -> Frozen:
    tag = element.tag if isinstance(element.tag, str) else None
    children = tuple([freeze(child) for child in element])
    return tag, dict(element.attrib), _content(element.text), _content(element.tail), children


def thaw(frozen: Frozen) -> Element:
    tag, attributes, text, tail, children = frozen
    element: Any = ElementTree.Comment() if tag is None else Element(tag, dict(attributes))
    element.text, element.tail = text, tail
    element.extend([thaw(child) for child in children])
    thawed: Element = element
    return thawed


def child(parent: Element, tag: str, position: int | None = None) -> Element:
    """The child with this tag. If there is none it is made, by default as the last."""
    if (found := parent.find(tag)) is None:
        found = Element(tag)
        parent.insert(len(parent) if position is None else position, found)
    return found


def remove_all(parent: Element, doomed: list[Element]) -> None:
    gone = set(doomed)
    parent[:] = [element for element in parent if element not in gone]


def _content(text: str | None) -> str | None:
    """Indentation is not content."""
    return text if text and not text.isspace() else None
