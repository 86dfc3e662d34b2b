import pytest
from langgraph.checkpoint.serde import encrypted as real_encrypted

from graphgen_runtime.checkpoint.memory import InMemorySaver
from graphgen_runtime.checkpoint.serde.encrypted import EncryptedSerializer
from graphgen_runtime.checkpoint.serde.format import StoredDataError
from graphgen_runtime.checkpoint.serde.jsonplus import JsonPlusSerializer
from graphgen_runtime.checkpoint.sqlite import SqliteSaver
from tests.storage.samples import Box, config, save
from tests.support.workspace import python

KEY = b"0123456789abcdef"
aes = EncryptedSerializer.from_pycryptodome_aes


@pytest.mark.parametrize("value", [None, b"", b"raw", {"box": Box({1})}], ids=repr)
def test_each_side_decrypts_the_others_records(value):
    ours, real = aes(key=KEY), real_encrypted.EncryptedSerializer.from_pycryptodome_aes(key=KEY)
    assert ours.loads_typed(real.dumps_typed(value)) == real.loads_typed(ours.dumps_typed(value)) == value
    assert ours.dumps_typed(value) != ours.dumps_typed(value)


def test_a_file_holds_no_plain_state_and_needs_the_key(tmp_path):
    path = tmp_path / "threads.db"
    with SqliteSaver.from_conn_string(str(path)) as saver:
        saver.serde = aes(key=KEY)
        saver.put_writes(save(saver, config("order-7"), "1", pin="secret"), [("pin", "secret")], "task")
        assert saver.get(config("order-7"))["channel_values"] == {"pin": "secret"}
        for saver.serde, cause in [(aes(key=KEY[::-1]), "key is wrong"), (JsonPlusSerializer(), "looks encrypted")]:  # noqa: B020
            with pytest.raises(StoredDataError, match=f"thread 'order-7'.*{cause}"):
                saver.get(config("order-7"))
    assert b"order-7" in path.read_bytes()
    assert b"secret" not in path.read_bytes()


def test_any_change_to_an_encrypted_record_is_refused():
    serde = aes(key=KEY)
    tag, data = serde.dumps_typed({"approved": False})
    for at in range(len(data)):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]):
            with pytest.raises(StoredDataError):
                serde.loads_typed((tag, damaged))
    with pytest.raises(StoredDataError, match="not with AES"):
        serde.loads_typed(("msgpack+rot13", data))


@pytest.mark.parametrize("value", [None, b"raw", {"a": 1}], ids=repr)
def test_a_plain_record_is_refused_unless_a_migration_allows_it(value):
    plain = JsonPlusSerializer().dumps_typed(value)
    with pytest.raises(StoredDataError, match="allow_unencrypted=True"):
        aes(key=KEY).loads_typed(plain)
    migrating = aes(key=KEY, allow_unencrypted=True)
    assert migrating.loads_typed(plain) == value
    assert migrating.dumps_typed(value)[0] == f"{plain[0]}+aes"


def test_the_key_comes_from_the_environment(monkeypatch):
    with pytest.raises(ValueError, match="LANGGRAPH_AES_KEY"):
        aes()
    monkeypatch.setenv("LANGGRAPH_AES_KEY", KEY.decode())
    assert aes(key=KEY).loads_typed(aes().dumps_typed([1])) == [1]


def test_an_allowlist_reaches_through_a_cipher_of_ones_own():
    class Reversing:
        def encrypt(self, plaintext):
            return "reversed", plaintext[::-1]

        def decrypt(self, ciphername, ciphertext):
            return ciphertext[::-1]

    saver = InMemorySaver(serde=EncryptedSerializer(Reversing(), JsonPlusSerializer(allowed_msgpack_modules=None)))
    saved = save(saver, config(), "1", box=Box(1))
    assert saver.with_allowlist([Box]).get(saved)["channel_values"] == {"box": Box(1)}
    assert saver.get(saved)["channel_values"] == {"box": {"content": 1, "tags": []}}


def test_a_missing_pycryptodome_is_named(tmp_path):
    code = """
        import sys
        sys.modules["Crypto"] = None
        from graphgen_runtime.checkpoint.serde.encrypted import EncryptedSerializer
        EncryptedSerializer.from_pycryptodome_aes(key=bytes(16))
    """
    assert "pip install pycryptodome" in python(code, tmp_path).stderr
