"""Made-up distributions, each with ways in which real libraries import. The tests of this folder share one pack."""

WAITING = {
    "shop/__init__.py": """
        import json
        try:
            import shop_fast, optional
        except ImportError:
            pass
        import shop.deep.end
        import shop.deep.other as other
        from shop import defined, hints, hooked, racing, spaces, starred, till
        from shop.guarded import transport
        from shop.orders import Order, Refund as Return
        from shop.clash import clash
        from shop.ring.a import A
        from shop.loop.entry import LATE

        def make():
            return Order(), other.NAME, shop.deep.end.NAME, json.dumps(1)
    """,
    "shop/orders.py": """
        from shop.money import Money

        class Order:
            def total(self):
                return Money.__name__

        class Refund(Order): ...

        def fail():
            raise ValueError("no such order")  # the failing line
    """,
    "shop/till.py": "from shop.receipt import TEXT\nclass Till:\n    def __del__(self):\n        print(TEXT)",
    "shop/receipt.py": "TEXT = 'closed'",
    "shop/money.py": "class Money: ...",
    "shop/deep/__init__.py": "",
    "shop/deep/end.py": "NAME = 'end'",
    "shop/deep/other.py": "NAME = 'other'",
    "shop/clash.py": "def clash(): return 'the function'",
    "shop/guarded.py": """
        try:
            from shop.socks import transport
        except ImportError:
            transport = "fallback"
    """,
    "shop/socks.py": "import not_installed\ntransport = 'socks'",
    "shop/starred.py": "from shop.exports import *\nfrom shop.listed import *",
    "shop/exports.py": "from shop.sold import Sold\nfrom shop.sold import _Hidden",
    "shop/listed.py": "from shop.sold import Listed, Unlisted\n__all__ = ['Listed']",
    "shop/sold.py": "class Sold: ...\nclass Listed: ...\nclass Unlisted: ...\nclass _Hidden: ...",
    "shop/hooked.py": """
        from shop.sold import Sold

        def __getattr__(name):
            if name == "Old":
                return Sold
            raise AttributeError(f"no {name} here")
    """,
    "shop/spaces/__init__.py": "from shop.spaces import deletes, exports, lists, looks_up",
    "shop/spaces/lists.py": "from shop.spaces.a import A\nNAMES = sorted(name for name in locals() if name[0] != '_')",
    "shop/spaces/exports.py": """
        from shop.spaces.e import E
        from shop.spaces.f import F
        __all__ = ["E"]
        _names = locals()
        for _name in __all__:
            _names[_name].exported = True
    """,
    "shop/spaces/deletes.py": "from shop.spaces.b import B\ndel B",
    "shop/spaces/looks_up.py": """
        import sys
        from shop.spaces.c import C
        from shop.spaces.d import D

        def by_globals(name):
            return globals()[name]

        def by_vars(name):
            return vars(sys.modules[__name__])[name]
    """,
    **{f"shop/spaces/{name.lower()}.py": f"class {name}: ..." for name in "ABCDEF"},
    "shop/defined.py": """
        import dataclasses, enum, os, typing

        KNOWN, TABLE, LIMIT = [], {"a": 1}, 1

        def record(cls):
            KNOWN.append(cls.__name__)
            return cls

        class Recording:
            def __init_subclass__(cls):
                KNOWN.append(cls.__name__)

        class Size(enum.Enum):
            SMALL = 1

        @dataclasses.dataclass(frozen=True)
        class Parcel:
            size: Size = Size.SMALL
            tags: list = dataclasses.field(default_factory=list)

        class Label(typing.TypedDict):
            parcel: Parcel

        Either: typing.TypeAlias = typing.Union[Parcel, Label]

        @record
        class Decorated: ...

        class Inherits(Recording): ...

        class Copies:
            keys = list(TABLE)

        class Limited:
            limit = LIMIT

        class Asks:
            mode = os.getenv("SHOP_MODE")

        TABLE["b"] = 2
        LIMIT = 2

        def fresh():
            return Parcel()
    """,
    "shop/ring/__init__.py": "",
    "shop/ring/a.py": "class A: ...\nfrom shop.ring.b import B\nPARTNER = B.__name__",
    "shop/ring/b.py": "from shop.ring.a import A\nclass B(A): ...",
    # An import that fails, and falls back, only because of where its cycle is entered.
    "shop/loop/__init__.py": """
        from importlib import import_module

        def __getattr__(name):
            if name == "FOUND":
                return import_module("shop.loop.tries").FOUND
            raise AttributeError(name)
    """,
    "shop/loop/entry.py": "from shop.loop.between import helper\nLATE = 1",
    "shop/loop/between.py": "from shop.loop import FOUND as helper",
    "shop/loop/tries.py": "try:\n    import shop.loop.closes\n    FOUND = True\nexcept ImportError:\n    FOUND = False",
    "shop/loop/closes.py": "from shop.loop.entry import LATE",
    "shop/hints.py": """
        from __future__ import annotations

        import dataclasses
        import typing
        import shop.kinds.dotted
        from shop.kinds.compat import ClassVar
        from shop.kinds.first import First
        from shop.kinds.second import Second
        from shop.kinds.third import Third
        from shop.kinds.fourth import Fourth

        def function(value: First) -> list[shop.kinds.dotted.Dotted]: ...

        @dataclasses.dataclass
        class Record:
            shared: ClassVar[int] = 0
            value: Second | None = None

        class Params(typing.TypedDict):
            value: Third

        class Plain:
            value: typing.Optional["Fourth"]
    """,
    "shop/kinds/__init__.py": "",
    "shop/kinds/compat.py": "from typing import ClassVar",
    **{f"shop/kinds/{name.lower()}.py": f"class {name}: ..." for name in "First Second Third Fourth Dotted".split()},
    "shop/racing/__init__.py": "from shop.racing.left import Left\nfrom shop.racing.right import Right",
    # Each takes long enough for every thread to arrive, and the two need each other's parts in opposite orders.
    "shop/racing/left.py": "from .up import Up\nfrom .down import Down\nclass Left(Up, Down): ...",
    "shop/racing/right.py": "from .down import Down\nfrom .up import Up\nclass Right(Down, Up): ...",
    "shop/racing/up.py": "import time\ntime.sleep(0.02)\nclass Up: ...",
    "shop/racing/down.py": "import time\ntime.sleep(0.02)\nclass Down: ...",
    "shop/unused.py": "from shop.money import Money\nNAME = 'never imported in the build'",
    "shop/collector.py": "import gc\nTHRESHOLD = gc.get_threshold()[0]",
    "shop/broken.py": "raise RuntimeError('on import')",
    "shop/template.py": "{% not Python %}",
    "shop/latin.py": b"# coding: latin-1\r\nNAME = 'caf\xe9'\r\n",
    "shop/marked.py": b"\xef\xbb\xbfNAME = 'marked'\r\n",
    "shop/data/prices.json": '{"mug": 4}',
    "shop/plugins/__init__.py": "",
    "shop/plugins/card.py": "NAME = 'card'",
    "shop/plugins/cash/__init__.py": "NAME = 'cash'",
    "shop/__main__.py": "print('the shop is open')",
    "INFO/licenses/LICENSE": "Do as you like.",
    "INFO/entry_points.txt": "[shop.payment]\ncard = shop.plugins.card:NAME",
    "INFO/METADATA": "Requires-Dist: mall-east\nRequires-Dist: mall-west\nProvides-Extra: all\n"
    "Requires-Dist: shop-fast; extra == 'all'\nRequires-Dist: optional; extra == 'all'\n",
}

# Each planted module does one thing on import. `effects.quiet` does nothing, and no name of any of them is ever used.
PLANTED = {
    "registers": "from effects.registry import HANDLERS\nHANDLERS['planted'] = 1",
    "patches": "from effects.registry import Client\nClient.timeout = 5",
    "rebinds": "import effects.registry\neffects.registry.MODE = 'planted'",
    "decorates": "from effects.registry import hook\n@hook\ndef planted(): ...",
    "subclasses": "from effects.registry import Plugin\nclass Planted(Plugin): ...",
    "inherits": "from effects.registry import Codec\nclass Planted(Codec): ...",
    "dispatches": "from effects.registry import show\nshow.register(int, lambda value: 'planted')",
    "claims": "from effects.registry import Shape\nShape.register(int)",
    "filters": "import warnings\nwarnings.filterwarnings('ignore', 'planted')",
    "logs": "import logging\nlogging.getLogger('planted').setLevel(5)",
    "exits": "import atexit\nimport os\natexit.register(lambda: os.environ.get('SAY_EXIT') and print('planted exit'))",
    "environs": "import os\nos.environ['PLANTED'] = 'yes'",
    "guesses": "import mimetypes\nmimetypes.add_type('text/planted', '.planted')",
}
EFFECTS = {
    "effects/__init__.py": "from effects import registry\nfrom effects.middle import Middle",
    "effects/middle.py": "".join(f"import effects.{name}\n" for name in (*PLANTED, "quiet")) + "class Middle: ...",
    "effects/quiet.py": "TABLE = {}\nTABLE['own'] = 1",
    "effects/registry.py": """
        import abc
        import functools

        HANDLERS, MODE = {}, "plain"

        class Client:
            timeout = 1

        def _hooks():
            names = []
            return (lambda function: names.append(function.__name__)), (lambda: names)

        hook, hooks = _hooks()

        class Plugin:
            @classmethod
            def all(cls):
                return [each.__name__ for each in cls.__subclasses__()]

        class Codec:
            known = []

            def __init_subclass__(cls):
                cls.known.append(cls.__name__)

        class Shape(abc.ABC): ...

        @functools.singledispatch
        def show(value):
            return "plain"
    """,
    **{f"effects/{name}.py": source for name, source in PLANTED.items()},
}

# A namespace package, in two distributions.
EAST = {"mall/east/__init__.py": "NAME = 'east'"}
WEST = {"mall/west.py": "NAME = 'west'"}
KEPT = {"kept/__init__.py": "from kept.part import Part", "kept/part.py": "class Part: ..."}

LIBRARIES = {"shop": WAITING, "effects": EFFECTS, "mall_east": EAST, "mall_west": WEST, "kept": KEPT}
LIBRARIES |= {"shop_fast": {"shop_fast.py": ""}, "optional": {"optional.py": ""}}
IMPORTS = "import effects, kept, shop"
