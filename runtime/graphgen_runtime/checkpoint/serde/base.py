"""What a program can put between its values and the stored bytes. The names and parameters are LangGraph's."""

from typing import Any, Protocol, runtime_checkable

Tagged = tuple[str, bytes]  # bytes, after the name of the format or cipher that made them


class CipherProtocol(Protocol):
    """For `EncryptedSerializer`, which stores the cipher's name with each record and hands it back to `decrypt`."""

    def encrypt(self, plaintext: bytes) -> Tagged: ...
    def decrypt(self, ciphername: str, ciphertext: bytes) -> bytes: ...


@runtime_checkable
class SerializerProtocol(Protocol):
    """What savers and caches call."""

    def dumps_typed(self, obj: Any) -> Tagged: ...
    def loads_typed(self, data: Tagged) -> Any: ...


class UntypedSerializerProtocol(Protocol):
    """Anything shaped like the `pickle` module. A saver accepts one too."""

    def dumps(self, obj: Any) -> bytes: ...
    def loads(self, data: bytes) -> Any: ...


def maybe_add_typed_methods(serde: Any) -> SerializerProtocol:
    """`serde` in the form that savers call."""
    for method in ("dumps_typed", "loads_typed"):
        if getattr(serde, method, None) is None:
            return SerializerCompat(serde)
    return serde


class SerializerCompat(SerializerProtocol):
    """Fills the tag's column for a serializer that has no tags, with the name of the value's class."""

    def __init__(self, serde: UntypedSerializerProtocol) -> None:
        self.serde = serde

    def loads_typed(self, data: Tagged) -> Any:
        _unused_tag, payload = data
        return self.serde.loads(payload)

    def dumps_typed(self, obj: Any) -> Tagged:
        payload = self.serde.dumps(obj)
        return type(obj).__name__, payload
