from array import array

def splice(
    data: bytes, slots: array[int], tags: list[list[str]], spellings: dict[str, tuple[bytes, ...]]
) -> bytes: ...
