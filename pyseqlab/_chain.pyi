from numpy.typing import ArrayLike

class Transitions:
    def __init__(
        self, A: ArrayLike, start: ArrayLike | None = None, end: ArrayLike | None = None, *, mutable: bool = False
    ) -> None: ...
