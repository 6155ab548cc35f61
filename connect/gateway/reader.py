"""What the readers of every API's replies have in common."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar

from connect.core.records import Json
from connect.core.usage import Reading, Usage
from connect.gateway.estimate import OutputEstimate
from connect.gateway.wire_json import Fields


class Reader(ABC):
    """Is shown one reply's documents or events, in order."""

    fields: ClassVar[Fields]
    markers: ClassVar[tuple[bytes, ...]]
    """An event of a stream is parsed only if it holds one of these."""
    streamed_text: ClassVar[re.Pattern[bytes]]
    whole_text: ClassVar[re.Pattern[bytes]]
    generates: ClassVar[bool] = True

    def __init__(self) -> None:
        self.model: str | None = None
        self.output = OutputEstimate()
        self.reported: Json = {}
        self.final = False
        """The reported usage covers the whole reply."""
        self.ended = False
        """The provider has said that nothing follows."""

    @abstractmethod
    def read(self, event: Json) -> None: ...

    @abstractmethod
    def usage(self) -> Usage: ...

    def extras(self) -> tuple[tuple[str | None, Usage], ...]:
        return ()

    def reading(self, estimate_input: Callable[[], int]) -> Reading:
        """Missing is not zero: what the provider left out is estimated, and the reading says so."""
        usage, extras, estimated = self.usage(), self.extras(), not self.final
        if not usage.input_tokens and not (extras and self.final):
            usage, estimated = replace(usage, input_tokens=estimate_input()), True
        if self.generates and (not self.final or (not usage.output_tokens and self.output.tokens and not extras)):
            usage, estimated = (
                replace(usage, output_tokens=max(usage.output_tokens, self.output.tokens)),
                True,
            )
        return Reading(usage, self.model, estimated, extras)
