from typing_extensions import disjoint_base

__all__ = ["Pool"]

@disjoint_base
class Pool: ...
