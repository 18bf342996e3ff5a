"""Turns a YAML or JSON file into plain values, and remembers the line of each."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer, MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode
from ruamel.yaml.reader import ReaderError

from segue.errors import ConfigError

MAX_TEXT_BYTES = 32 << 20
MAX_YAML_BYTES = 4 << 20
MAX_NESTING = 100
MAX_VALUES = 200_000

Place = tuple[str | int, ...]  # the keys and indexes that lead to a value

_TAG = "tag:yaml.org,2002:"
_USUAL_CAUSES = {
    r"^```": "Remove the ``` lines. They belong to Markdown.",
    r"^\s*//": "A comment starts with #, not with //.",
    r"^ *\xa0|[:-]\xa0": "This line has a no-break space (U+00A0). Type a plain space.",
}
_VARIABLE = re.compile(r"\$(\$\{)|\$\{(?:env:)?([A-Za-z_]\w*)(?:\}|:-([^}]*)(\}?))")
_TOO_MUCH = (
    f"With its aliases expanded, the file holds over {MAX_VALUES:,} keys and values "
    f"or {MAX_TEXT_BYTES >> 20} MiB of text."
)


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    try:
        with path.open("rb") as file:
            return text_of(file, str(path), limit)
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None


def text_of(file: BinaryIO, name: str, limit: int = MAX_TEXT_BYTES) -> str:
    data = file.read(limit + 1)
    if len(data) > limit:
        raise ConfigError(f"{name} is larger than the limit of {limit >> 20} MiB.")
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{name}:{line}: This is not UTF-8 text. Save it as UTF-8.") from None


@dataclass
class Document:
    """Values, and where they were written. No error quotes a value, since any may be a secret."""

    name: str
    folder: Path = field(default_factory=Path.cwd)
    data: Any = None
    lines: dict[Place, int] = field(default_factory=dict)
    spellings: dict[Place, str] = field(default_factory=dict)  # how each number or boolean was written

    @classmethod
    def read(cls, path: Path) -> "Document":
        document = cls(str(path), path.absolute().parent)
        _Parser(document).parse(read_text(path, MAX_YAML_BYTES))
        return document

    def __contains__(self, place: Place) -> bool:
        value = self.data
        for key in place:
            keys = range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ()
            if key not in keys:
                return False
            value = value[key]
        return True

    def describe(self, place: Place, problem: str) -> str:
        """`problem`, led by the file, the line and the keys."""
        lines = (self.lines.get(place[:n]) for n in range(len(place), -1, -1))
        line = next((f":{line}" for line in lines if line), "")
        keys = "".join(f"[{key}]" if isinstance(key, int) else f".{_shown(key)}" for key in place[:8])
        return f"{self.name}{line}: {keys.lstrip('.') + ': ' if keys else ''}{problem}"


class _TooManyValuesError(MarkedYAMLError):
    pass


class _CountingComposer(Composer):
    """Gives up early, since each node takes a kilobyte."""

    _nodes = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self._nodes += 1
        if self._nodes > MAX_VALUES:
            raise _TooManyValuesError(problem_mark=self.parser.peek_event().start_mark)
        return super().compose_node(parent, index)


class _Parser:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._yaml = YAML(typ="safe", pure=True)
        self._yaml.Composer = _CountingComposer
        self._yaml.max_depth = MAX_NESTING + 1
        self._yaml.composer.warn_double_anchors = False
        self._values = self._characters = 0

    def parse(self, text: str) -> None:
        if root := self._compose(text):
            self._document.data = self._value(root, ())

    def _refusal(self, place: Place, problem: str) -> ConfigError:
        return ConfigError(self._document.describe(place, problem))

    def _compose(self, text: str) -> Node | None:
        try:
            root: Node | None = self._yaml.compose(text)
        except MaxDepthExceededError as error:
            line, problem = error.problem_mark.line, f"It nests deeper than {MAX_NESTING} levels."
        except _TooManyValuesError as error:
            line, problem = error.problem_mark.line, _TOO_MUCH
        except MarkedYAMLError as error:
            line = error.problem_mark.line
            line, problem = _usual_cause(text, line) or (line, _explain(error))
        except ReaderError as error:
            line = text.count("\n", 0, error.position)
            problem = f"YAML does not allow the character U+{error.character:04X}. Save it as UTF-8 text."
        except (ValueError, OverflowError, AssertionError):  # the scanner's, at `\U99999999` or `%YAML 1.9`
            line = self._yaml.reader.line
            problem = "This is not valid YAML: an escape or a directive is out of range."
        else:
            return root
        raise ConfigError(f"{self._document.name}:{line + 1}: {problem}")

    def _count(self, node: Node, place: Place) -> None:
        self._values += 1
        self._characters += len(node.value)
        if len(place) > MAX_NESTING:
            raise self._refusal(place, f"It nests deeper than {MAX_NESTING} levels.")
        if self._values > MAX_VALUES or self._characters > MAX_TEXT_BYTES:
            raise self._refusal(place, _TOO_MUCH)

    def _value(self, node: Node, place: Place) -> Any:
        self._document.lines.setdefault(place, node.start_mark.line + 1)
        self._count(node, place)
        if isinstance(node, MappingNode):
            return self._mapping(node, place)
        if isinstance(node, SequenceNode):
            return [self._value(item, (*place, index)) for index, item in enumerate(node.value)]
        return self._scalar(node, place)

    def _mapping(self, node: Node, place: Place) -> dict[str, Any]:
        values: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, value in node.value:
            if key.tag == f"{_TAG}merge":
                sources = self._value(value, (*place, "<<"))
                for source in reversed(sources) if isinstance(sources, list) else [sources]:
                    if not isinstance(source, dict):
                        raise self._refusal((*place, "<<"), "Only a mapping can be merged.")
                    merged |= source
                continue
            if not isinstance(key.value, str):
                raise self._refusal(place, "A key must be text. Put a value that starts with { in quotes.")
            self._count(key, place)
            name = self._text(key, place)
            here = (*place, name)
            first, self._document.lines[here] = self._document.lines.get(here), key.start_mark.line + 1
            if name in values:
                raise self._refusal(here, f"This key is already on line {first}. Join the two, or drop one.")
            values[name] = self._value(value, here)
        return merged | values

    def _scalar(self, node: Node, place: Place) -> Any:
        kind = str(node.tag).removeprefix(_TAG)
        if kind in ("null", "bool", "int", "float"):
            if kind != "null":
                self._document.spellings[place] = node.value
            try:
                value = self._yaml.constructor.construct_non_recursive_object(node)
            except (ValueError, LookupError):
                raise self._refusal(place, "This value is malformed. Put it in single quotes.") from None
            # What no JSON reader or database could hold stays as it was written.
            return value if value is None or abs(value) < 2**63 else node.value
        if kind not in ("str", "timestamp", "value", "merge"):
            raise self._refusal(place, "Tags are not supported. Put a value that starts with ! in quotes.")
        return _VARIABLE.sub(lambda match: self._variable(match, place), self._text(node, place))

    def _text(self, node: Node, place: Place) -> str:
        """JSON spells an emoji as two escapes, which YAML leaves apart."""
        try:
            return str(node.value).encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeError:
            raise self._refusal(place, "An escape here is malformed: it is half of a character.") from None

    def _variable(self, match: re.Match[str], place: Place) -> str:
        literal, name, default, closed = match.groups()
        if literal:
            return literal
        if default is not None and (not closed or "${" in default):
            raise self._refusal(place, f"The default of {name} must end with }}, and hold no other variable.")
        value = os.environ.get(name)
        if value is None and default is None:
            way_out = f"Set it, or write $${{{name}}} for the text itself."
            raise self._refusal(place, f"The environment variable {name} is not set. {way_out}")
        return (value or default or "").strip()


def _shown(key: str) -> str:
    """With no space after the colon, as in `{api_key:SECRET}`, a value becomes part of its key."""
    return re.sub(r"(?s)([:=\s]).+|(?<=^.{8}).{24,}", r"\1…", key)


def _usual_cause(text: str, stop: int) -> tuple[int, str] | None:
    """A common slip, and its line. The parser often gives up a little after the fault."""
    first = max(0, stop - 3)
    for number, line in enumerate(text.split("\n")[first : stop + 1], first):
        for pattern, cause in _USUAL_CAUSES.items():
            if re.search(pattern, line):
                return number, cause
    return None


def _explain(error: MarkedYAMLError) -> str:
    """The parser's complaint, without the piece of the file that it would quote."""
    if "'\\t'" in error.problem:
        return "YAML does not allow a tab here. Indent with spaces."
    if "undefined alias" in error.problem:
        return "No anchor has this name. Put a value that starts with * in quotes."
    problem = re.sub(r"'[^'<]{3,}'", "this", error.problem)
    context = (
        error.context and error.context_mark and f" ({error.context}, line {error.context_mark.line + 1})"
    )
    return f"This is not valid YAML: {problem}{context or ''}. Check the indentation and the quotes."
