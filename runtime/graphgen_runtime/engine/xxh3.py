"""XXH3-128 with seed 0, which names tasks and interrupts. Any other hash would rerun finished tasks on resume."""

from collections.abc import Callable
from struct import Struct, unpack_from

_SECRET = bytes.fromhex(
    "b8fe6c3923a44bbe7c01812cf721ad1cded46de9839097db7240a4a4b7b3671fcb79e64eccc0e578825ad07dccff7221"
    "b8084674f743248ee03590e6813a264c3c2852bb91c300cb88d0658b1b532ea371644897a20df94e3819ef46a9deacd8"
    "a8fa763fe39c343ff9dcbbc7c70b4f1d8a51e04bcdb45931c89f7ec9d9787364eac5ac8334d3ebc3c581a0fffa1363eb"
    "170ddd51b7f0da49d316552629d4689e2b16be587d47a1fc8ff8b8d17ad031ce45cb3a8f95160428afd7fbcabb4b407e"
)
_MASK32, _MASK = 2**32 - 1, 2**64 - 1
_Q1, _Q2, _Q3 = 0x9E3779B1, 0x85EBCA77, 0xC2B2AE3D
_P1, _P2, _P3 = 0x9E3779B185EBCA87, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9
_P4, _P5 = 0x85EBCA77C2B2AE63, 0x27D4EB2F165667C5
_two_words, _eight_words = Struct("<2Q").unpack_from, Struct("<8Q").unpack_from
_KEY = unpack_from("<24Q", _SECRET)

# A round mixes two 16-byte pieces of the input: (offset of one, offset of the other, four words of the secret).
_Round = tuple[int, ...]
_OUTSIDE_IN = [(16 * i, -16 * (i + 1), *_KEY[4 * i : 4 * i + 4]) for i in range(4)]
_ROUNDS_UP_TO_128 = [_OUTSIDE_IN[count::-1] for count in range(4)]
_ROUNDS_HEAD = [(32 * i, 32 * i + 16, *_KEY[4 * i : 4 * i + 4]) for i in range(4)]
_ROUNDS_MIDDLE = [(128 + 32 * i, 144 + 32 * i, *unpack_from("<4Q", _SECRET, 3 + 32 * i)) for i in range(3)]
_ROUND_LAST = [(-16, -32, *unpack_from("<4Q", _SECRET, 103))]


def portable_xxh3_128_hex(data: bytes) -> str:
    """The hash in pure Python, for where `xxhash` is not installed."""
    size = len(data)
    if size <= 16:
        high, low = _hash_9_to_16(data) if size > 8 else _hash_4_to_8(data) if size > 3 else _hash_up_to_3(data)
    elif size <= 240:
        if size <= 128:
            one, two = _mix(data, size * _P1, 0, _ROUNDS_UP_TO_128[(size - 1) >> 5])
        else:
            one, two = _mix(data, size * _P1, 0, _ROUNDS_HEAD)
            one, two = _mix(data, _avalanche(one), _avalanche(two), _ROUNDS_MIDDLE[: size // 32 - 4] + _ROUND_LAST)
        high, low = -_avalanche(one * _P1 + two * _P4 + size * _P2) & _MASK, _avalanche(one + two)
    else:
        lanes = _accumulate(data)
        high, low = _merge(lanes, 117, ~(size * _P2)), _merge(lanes, 11, size * _P1)
    return (high << 64 | low).to_bytes(16).hex()


def _mix(data: bytes, one: int, two: int, rounds: list[_Round]) -> tuple[int, int]:
    # Bits above 64 never reach the lower ones through + and ^, so they are masked off once, by the caller.
    for first, second, key_a, key_b, key_c, key_d in rounds:
        a, b = _two_words(data, first)
        c, d = _two_words(data, second)
        left, right = (a ^ key_a) * (b ^ key_b), (c ^ key_c) * (d ^ key_d)
        one = (one + (left ^ left >> 64)) ^ (c + d)
        two = (two + (right ^ right >> 64)) ^ (a + b)
    return one, two


def _avalanche(value: int) -> int:
    value &= _MASK
    value = (value ^ value >> 37) * 0x165667919E3779F9 & _MASK
    return value ^ value >> 32


def _avalanche_xxh64(value: int) -> int:
    value = (value ^ value >> 33) * _P2 & _MASK
    value = (value ^ value >> 29) * _P3 & _MASK
    return value ^ value >> 32


def _hash_up_to_3(data: bytes) -> tuple[int, int]:
    if not data:
        return _avalanche_xxh64(_KEY[10] ^ _KEY[11]), _avalanche_xxh64(_KEY[8] ^ _KEY[9])
    word = bytes((data[len(data) >> 1], data[0], len(data), data[-1]))
    swapped = int.from_bytes(word, "little")
    rotated = (swapped << 13 | swapped >> 19) & _MASK32
    a, b, c, d = unpack_from("<4I", _SECRET)
    return _avalanche_xxh64(rotated ^ c ^ d), _avalanche_xxh64(int.from_bytes(word) ^ a ^ b)


def _hash_4_to_8(data: bytes) -> tuple[int, int]:
    product = (int.from_bytes(data[:4] + data[-4:], "little") ^ _KEY[2] ^ _KEY[3]) * (_P1 + 4 * len(data))
    high = ((product >> 64) + (product << 1)) & _MASK
    low = product & _MASK ^ high >> 3
    low = (low ^ low >> 35) * 0x9FB21C651E98DF25 & _MASK
    return _avalanche(high), low ^ low >> 28


def _hash_9_to_16(data: bytes) -> tuple[int, int]:
    first, last = _two_words(data[:8] + data[-8:])
    product = (first ^ last ^ _KEY[4] ^ _KEY[5]) * _P1
    last ^= _KEY[6] ^ _KEY[7]
    high = ((product >> 64) + last + (last & _MASK32) * (_Q2 - 1)) & _MASK
    low = (product + (len(data) - 1 << 54)) & _MASK ^ int.from_bytes(high.to_bytes(8), "little")
    product = low * _P2
    return _avalanche((product >> 64) + high * _P2), _avalanche(product)


def _accumulate(data: bytes) -> list[int]:
    lanes = [_Q3, _P1, _P2, _P3, _P4, _Q2, _P5, _Q1]
    for stripe in range((len(data) - 1) // 64):
        _add_stripe(lanes, _eight_words(data, 64 * stripe), _KEY[stripe % 16 :])
        if stripe % 16 == 15:
            lanes = [(lane ^ lane >> 47 ^ _KEY[16 + i]) * _Q1 & _MASK for i, lane in enumerate(lanes)]
    _add_stripe(lanes, _eight_words(data, -64), _eight_words(_SECRET, 121))
    return lanes


def _add_stripe(lanes: list[int], words: tuple[int, ...], key: tuple[int, ...]) -> None:
    for i in range(8):
        keyed = words[i] ^ key[i]
        lanes[i] = (lanes[i] + words[i ^ 1] + (keyed & _MASK32) * (keyed >> 32)) & _MASK


def _merge(lanes: list[int], offset: int, total: int) -> int:
    key = _eight_words(_SECRET, offset)
    for i in range(0, 8, 2):
        product = (lanes[i] ^ key[i]) * (lanes[i + 1] ^ key[i + 1])
        total += product ^ product >> 64
    return _avalanche(total)


xxh3_128_hex: Callable[[bytes], str]
try:
    from xxhash import xxh3_128_hexdigest as xxh3_128_hex
except ImportError:
    xxh3_128_hex = portable_xxh3_128_hex
