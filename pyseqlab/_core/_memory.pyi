from typing import final

from typing_extensions import disjoint_base

@disjoint_base
class Pool: ...

@disjoint_base
class Buffer: ...

@final
class Bytes(Buffer): ...

@final
class Int32s(Buffer): ...

@final
class Int64s(Buffer): ...

@final
class Doubles(Buffer): ...

@final
class Structs(Buffer):
    def __new__(cls, item_size: int) -> Structs: ...
