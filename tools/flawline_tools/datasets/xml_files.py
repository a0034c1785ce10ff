"""XML with line numbers, which errors need and ElementTree does not keep."""

from dataclasses import dataclass, field
from pathlib import Path
from xml.parsers import expat

from flawline.errors import InputError
from flawline_tools.datasets.label_files import MAX_LABEL_FILE_MB, read_bytes


@dataclass
class Element:
    tag: str
    line: int
    attributes: dict[str, str] = field(default_factory=dict)
    texts: list[str] = field(default_factory=list)
    children: list["Element"] = field(default_factory=list)

    def child(self, tag: str) -> "Element":
        return next((child for child in self.children if child.tag == tag), Element(tag, self.line))

    @property
    def text(self) -> str:
        return "".join(self.texts).strip()


def parse_xml(path: Path, limit_mb: int = MAX_LABEL_FILE_MB) -> Element:
    parser = expat.ParserCreate()
    open_elements = [Element("", 0)]

    def start(tag: str, attributes: dict[str, str]) -> None:
        element = Element(tag.casefold(), parser.CurrentLineNumber, attributes)
        open_elements[-1].children.append(element)
        open_elements.append(element)

    def refuse_entities(*_declaration: object) -> None:
        raise ValueError("it declares entities")

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _tag: open_elements.pop()
    parser.CharacterDataHandler = lambda text: open_elements[-1].texts.append(text)
    parser.EntityDeclHandler = refuse_entities
    try:
        parser.Parse(read_bytes(path, limit_mb), True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        cause = expat.ErrorString(error.code) if isinstance(error, expat.ExpatError) else error
        raise InputError(
            f"{path}, line {parser.CurrentLineNumber}: not usable XML ({cause}). Mend it or export it again."
        ) from error
    return open_elements[0].children[0]
