"""The data of a tuning table. It holds offsets, not pointers, so that it needs no relocation."""

import math
import re
from collections.abc import Sequence

from ..ctext import c_comment, c_string
from ..digests import digest
from ..tuning.lookup import Section
from ..tuning.table import MAX_TEXT_BYTES, Parameter, Setting

_ROW_BYTES = MAX_TEXT_BYTES + 2  # the longest text, its NUL, and the row's own
_MAX_COMMENTED_ENTRIES = 5000  # nobody reads a longer table
_VALUES_PER_LINE = 16
_INT64_MIN = str(-(2**63))  # C has no literal for it
_DECIMAL_LITERAL = re.compile(r"([-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)[fFhH]?")


class Arrays:
    """The lines of each initialiser in `templates/tuning/`. Equal data is stored once."""

    def __init__(self, sections: Sequence[Section]) -> None:
        self.values: list[str] = []
        self.parameters: list[str] = []
        self.results: list[str] = []
        self.entries: list[str] = []
        self.sections: list[str] = []
        self._rows: list[list[bytes]] = [[]]
        self._text_end = self._value_count = 0
        self._text_offsets: dict[bytes, int] = {}
        self._parameter_indices: dict[tuple[str, Parameter], int] = {}
        self._result_indices: dict[Setting, int] = {}

        self._add_text(b"")  # offset 0 stands for no text
        commented = sum(len(section.answers) for section in sections) <= _MAX_COMMENTED_ENTRIES
        for device, from_mace, answers in sections:
            span = f"{len(self.entries)}, {len(self.entries) + len(answers)}"
            self.sections.append(f"{{{self._add_text(device)}, {from_mace:d}, {span}}},")
            for key in sorted(answers):
                setting = answers[key]
                entry = f"{{{self._add_text(key)}, {self._add_result(setting)}}},"
                self.entries.append(entry + _comment(device, key, setting) if commented else entry)
        # The numbers' bytes depend on the machine, so their digest stands for them in `traces`.
        numbers = [*self.values, *self.parameters, *self.results, *self.entries, *self.sections]
        self._add_text(digest("".join(numbers).encode()).encode())

    @property
    def text_rows(self) -> list[list[str]]:
        """The C literals that make up each row of the strings."""
        return list(map(_literals, self._rows))

    @property
    def text_height(self) -> int:
        return len(self._rows)

    @property
    def text_width(self) -> int:
        return min(self._text_end + 1, _ROW_BYTES)

    def traces(self) -> list[bytes]:
        """Return byte strings that every binary with this table contains, on any machine."""
        return [b"\0".join(row) for row in self._rows] if self.entries else []

    def _add_text(self, text: bytes) -> int:
        """Store a string within one row, and return its offset."""
        if text not in self._text_offsets:
            next_row = len(self._rows) * _ROW_BYTES
            if self._text_end + len(text) + 2 > next_row:
                self._rows.append([])
                self._text_end = next_row
            self._rows[-1].append(text)
            self._text_offsets[text] = self._text_end
            self._text_end += len(text) + 1
        return self._text_offsets[text]

    def _add_result(self, setting: Setting | None) -> int:
        """Store a result, and return its index. Index 0 stands for none."""
        if setting is None:
            return 0
        index = self._result_indices.setdefault(setting, len(self.results) + 1)
        if index <= len(self.results):
            return index
        values, options = setting.values, 0
        if setting.parameters:  # the indices of those that are numbers follow the values
            values += (*filter(None, map(self._add_parameter, setting.parameters)), 0)
            options = self._add_text(setting.options.encode())
        self.results.append(f"{{{self._value_count}, {len(setting.values)}, {options}}},")
        for start in range(0, len(values), _VALUES_PER_LINE):
            line = ", ".join(map(str, values[start : start + _VALUES_PER_LINE]))
            self.values.append(line.replace(_INT64_MIN, "INT64_MIN") + ",")
        self._value_count += len(values)
        return index

    def _add_parameter(self, parameter: tuple[str, Parameter]) -> int:
        """Store a name with its number, and return its index. Return 0 if it has no number."""
        if (index := self._parameter_indices.get(parameter)) is None:
            name, value = parameter
            literal = _DECIMAL_LITERAL.fullmatch(str(value))  # a tuner may hold it as "0.5f"
            if not literal or not math.isfinite(number := float(literal[1])):
                return 0
            self.parameters.append(f"{{{self._add_text(name.encode())}, {number!r}}},")
            self._parameter_indices[parameter] = index = len(self.parameters)
        return index


def _literals(texts: list[bytes]) -> list[str]:
    """Return a C literal for each text and its NUL."""
    if len(c_string(joined := b"".join(texts))) == len(joined) + 2:  # nothing needs escaping
        return [f'"{text.decode()}\\0"' for text in texts]
    return [c_string(text)[:-1] + '\\0"' for text in texts]


def _comment(device: bytes, key: bytes, setting: Setting | None) -> str:
    meaning = setting.options or str(list(setting.values)) if setting else "no result"
    text = (device and device + b": ") + key + b" = " + meaning.encode()
    return f" /* {c_comment(text[:200])} */"
