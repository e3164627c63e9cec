"""The streams of a state of format 2, which held each array by name, stacked for a group."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from windshift.auto import format2 as auto_format2
from windshift.core.arrays import Arrays
from windshift.core.layout import Capacity
from windshift.monitor.saved_blocks import ByName
from windshift.monitor.stream_spec import StreamSpec


def groups(
    header: dict[str, Any], sections: Mapping[str, Arrays], spec: StreamSpec
) -> list[ByName]:
    for memory in header["memories"]:
        auto_format2.name_signals(memory)
    tables: dict[int, Arrays] = defaultdict(dict)
    for index, (name, numbers) in enumerate(header["baselines"]):
        for number, array in zip(numbers, sections["baselines"][str(index)], strict=True):
            tables[number][name] = array

    def group(saved: Arrays, shape: dict[str, int], numbers: list[int]) -> ByName:
        blank = spec.template(Capacity(**shape)).state()
        stacked = auto_format2.evidence(saved, blank, len(numbers))
        return lambda part: (
            {path: array[part] for path, array in stacked.items()},
            [auto_format2.baselines(tables[number]) for number in numbers[part]],
        )

    return [group(sections[f"group{at}"], *each) for at, each in enumerate(header["groups"])]
