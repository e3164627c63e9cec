"""How far each partition of a topic has been read, and their messages merged by timestamp."""

import heapq
import math
import zlib
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field

Message = tuple[int, int, int, bytes | None]  # timestamp, partition, offset, value
Fingerprint = list[int]  # offset, timestamp, checksum

_MOST_HELD = 50_000


class Recreated(Exception):
    """The partition does not hold what was read from it before."""


@dataclass
class Partition:
    """Reading resumes one message early, and that message must be the one that was read before."""

    fetched: int | None = None  # the offset after all that was fetched; None at the beginning
    taken: Fingerprint | None = None  # of the last message merged
    stop: float = math.inf  # messages from this offset on are left for a later run
    held: deque[Message] = field(default_factory=deque)  # waiting for the other partitions
    lowest: int = 0  # offsets below this are known to have been deleted
    at_end: bool = False
    _expected: Fingerprint | None = None

    @property
    def position(self) -> int | None:
        """Past any transaction markers, so that their deletion is not taken for a gap."""
        return self.held[0][2] if self.held else self.fetched

    @property
    def needs_more(self) -> bool:
        return len(self.held) <= _MOST_HELD and not (self.at_end and self.stop < math.inf)

    def rewind(self) -> int | None:
        """The offset to fetch from."""
        self.at_end = False
        self._expected = _fingerprint(self.held[-1]) if self.held else self.taken
        if self._expected and self._expected[0] >= self.lowest:
            return self._expected[0]
        return self.fetched

    def add(self, message: Message) -> None:
        offset = message[2]
        if offset < (self.fetched or 0):
            if _fingerprint(message) != self._expected:
                raise Recreated
        elif offset >= self.stop:
            self.end(offset)
        else:
            self.held.append(message)
            self.fetched, self.at_end = offset + 1, False

    def end(self, offset: int) -> None:
        """There is no message to take between the last one and this offset."""
        reached = int(min(offset, self.stop))
        if reached < (self.fetched or 0):
            raise Recreated
        self.fetched, self.at_end = reached, True


def merged(partitions: Mapping[int, Partition]) -> list[Message]:
    """Take messages by timestamp, as far as no partition that is behind could precede them."""
    if not all(each.held or each.at_end for each in partitions.values()):
        return []
    messages, latest = [], {}
    heads = [each.held[0] for each in partitions.values() if each.held]
    heapq.heapify(heads)
    while heads:
        number = heads[0][1]
        partition = partitions[number]
        latest[number] = message = partition.held.popleft()
        messages.append(message)
        if partition.held:
            heapq.heapreplace(heads, partition.held[0])
        elif partition.at_end:
            heapq.heappop(heads)
        else:
            break
    for number, message in latest.items():
        partitions[number].taken = _fingerprint(message)
    return messages


def _fingerprint(message: Message) -> Fingerprint:
    stamp, _, offset, value = message
    return [offset, stamp, zlib.crc32(value or b"")]
