"""The bulk of a tuning table. It holds offsets, not pointers, so that it needs no relocation."""

from collections.abc import Sequence

from ..ctext import c_comment, c_string
from ..tuning.lookup import Section
from ..tuning.table import INT64, MAX_TEXT_BYTES, Setting

_ROW_BYTES = MAX_TEXT_BYTES + 2  # the longest text, its NUL, and the row's own
_MAX_COMMENTED = 5000  # nobody reads a longer table
_VALUES_A_LINE = 16


class Arrays:
    """The lines of each initialiser in `templates/tuning/arrays.c.j2`. Equal data is kept once."""

    def __init__(self, sections: Sequence[Section]) -> None:
        self.text_rows: list[list[str]] = [[]]
        self.values: list[str] = []
        self.results: list[str] = []
        self.entries: list[str] = []
        self.sections: list[str] = []
        self._text_end = self._value_count = 0
        self._offsets: dict[bytes, int] = {}
        self._indices: dict[tuple[tuple[int, ...], str], int] = {}

        self._text(b"")  # offset 0 stands for no text
        commented = sum(len(section.settings) for section in sections) <= _MAX_COMMENTED
        for device, from_mace, settings in sections:
            span = f"{len(self.entries)}, {len(self.entries) + len(settings)}"
            self.sections.append(f"{{{self._text(device)}, {from_mace:d}, {span}}},")
            for key in sorted(settings):
                entry = f"{{{self._text(key)}, {self._result(settings[key])}}},"
                self.entries.append(
                    entry + _comment(device, key, settings[key]) if commented else entry
                )

    @property
    def text_width(self) -> int:
        return min(self._text_end + 1, _ROW_BYTES)

    def _text(self, text: bytes) -> int:
        """The offset of a string among the rows. No string spans two."""
        if text not in self._offsets:
            next_row = len(self.text_rows) * _ROW_BYTES
            if self._text_end + len(text) + 2 > next_row:
                self.text_rows.append([])
                self._text_end = next_row
            self.text_rows[-1].append(c_string(text)[:-1] + '\\0"')
            self._offsets[text] = self._text_end
            self._text_end += len(text) + 1
        return self._offsets[text]

    def _result(self, setting: Setting | None) -> int:
        """The index of a result. Index 0 stands for none."""
        if setting is None:
            return 0
        values, options = result = setting.values, setting.options
        if result not in self._indices:
            place = self._text(options.encode())
            self.results.append(f"{{{self._value_count}, {len(values)}, {place}}},")
            for start in range(0, len(values), _VALUES_A_LINE):
                line = ", ".join(map(str, values[start : start + _VALUES_A_LINE]))
                self.values.append(line.replace(str(INT64.start), "INT64_MIN") + ",")
            self._value_count += len(values)
            self._indices[result] = len(self.results)
        return self._indices[result]


def _comment(device: bytes, key: bytes, setting: Setting | None) -> str:
    meaning = setting.options or str(list(setting.values)) if setting else "fits several results"
    text = (device and device + b": ") + key + b" = " + meaning.encode()
    return f" /* {c_comment(text[:200])} */"
