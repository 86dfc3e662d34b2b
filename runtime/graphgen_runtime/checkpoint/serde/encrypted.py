"""A serializer that encrypts what another one writes."""

import os
from typing import Any, Self

from graphgen_runtime.checkpoint.serde.base import CipherProtocol, SerializerProtocol
from graphgen_runtime.checkpoint.serde.jsonplus import JsonPlusSerializer
from graphgen_runtime.engine.storage.format import StoredDataError
from graphgen_runtime.engine.storage.records import stock


class EncryptedSerializer(SerializerProtocol):
    """Refuses records that are not encrypted, unless `allow_unencrypted` is set for a migration."""

    def __init__(
        self, cipher: CipherProtocol, serde: SerializerProtocol | None = None, *, allow_unencrypted: bool = False
    ) -> None:
        self.cipher = cipher
        self.serde = serde or JsonPlusSerializer()
        self.allow_unencrypted = allow_unencrypted

    @stock
    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        tag, plaintext = self.serde.dumps_typed(obj)
        ciphername, ciphertext = self.cipher.encrypt(plaintext)
        return f"{tag}+{ciphername}", ciphertext

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        tag, plus, ciphername = str(data[0]).partition("+")
        if plus:
            return self.serde.loads_typed((tag, self.cipher.decrypt(ciphername, data[1])))
        if not self.allow_unencrypted:
            raise StoredDataError(
                "it is not encrypted. To read records from before encryption was turned on, "
                "give the EncryptedSerializer allow_unencrypted=True."
            )
        return self.serde.loads_typed(data)

    @classmethod
    def from_pycryptodome_aes(
        cls, serde: SerializerProtocol | None = None, *, allow_unencrypted: bool = False, **kwargs: Any
    ) -> Self:
        """Encrypt with AES, under `key=` or else LANGGRAPH_AES_KEY. Other keywords go to `AES.new`."""
        key = kwargs.pop("key") if "key" in kwargs else os.environ.get("LANGGRAPH_AES_KEY", "").encode()
        if len(key) not in (16, 24, 32):
            raise ValueError("AES needs a key of 16, 24 or 32 bytes: pass key= or set LANGGRAPH_AES_KEY")
        serializer = cls(_Aes(key, kwargs), serde)
        serializer.allow_unencrypted = allow_unencrypted
        return serializer


class _Aes:
    """A record is a nonce of 16 bytes, a tag of 16 bytes and the ciphertext."""

    def __init__(self, key: bytes, options: dict[str, Any]) -> None:
        try:
            from Crypto.Cipher import AES
        except ImportError:
            raise ImportError("AES encryption needs pycryptodome. Install it: pip install pycryptodome") from None
        self._new: Any = AES.new
        self._options = {**options, "key": key, "mode": options.get("mode") or AES.MODE_EAX}

    @stock
    def encrypt(self, plaintext: bytes) -> tuple[str, bytes]:
        nonce = os.urandom(16)
        ciphertext, tag = self._new(**self._options, nonce=nonce).encrypt_and_digest(plaintext)
        return "aes", nonce + tag + ciphertext

    def decrypt(self, ciphername: str, ciphertext: bytes) -> bytes:
        if ciphername != "aes":
            raise StoredDataError(f"it was encrypted with {ciphername!r}, not with AES")
        try:
            cipher = self._new(**self._options, nonce=ciphertext[:16])
            return bytes(cipher.decrypt_and_verify(ciphertext[32:], ciphertext[16:32]))
        except (ValueError, TypeError) as error:
            raise StoredDataError(f"the key is wrong or the record is damaged ({error})") from error
