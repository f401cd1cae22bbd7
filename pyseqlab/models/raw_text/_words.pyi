from collections.abc import Callable
from typing import Any, final

from pyseqlab.models.raw_text._runs import Runs
from pyseqlab.spans import Span

@final
class Words:
    def __new__(
        cls,
        runs: Runs,
        least: int,
        tag: Callable[..., list[Any]] | None = None,
        actions: dict[str, Any] | None = None,
        expansions: dict[str, list[str]] | None = None,
    ) -> Words: ...
    @property
    def sentences(self) -> list[list[str]]: ...
    def spans(self, tags: list[list[Any]]) -> list[list[Span]]: ...
