"""The rules for imports that wait. `both` compares with the libraries as they are installed."""

import pytest

from tests.pack.libraries import PLANTED

LOADED = "print(*[name for name in {!r}.split() if name in sys.modules])"


def test_an_import_waits_for_its_first_use(any_shop):
    loaded = LOADED.format("shop.orders shop.money shop.deep.end")
    code = f"print('.'); {loaded}; order = shop.Order(); {loaded}; order.total(); {loaded}"
    assert any_shop.packed(f"import shop; {code}").splitlines() == [".", "", "shop.orders", "shop.orders shop.money"]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("shop.make()[1:]", "('other', 'end', '1')"),
        ("shop.Return.__name__", "Refund"),
        ("shop.transport", "fallback"),  # a module that failed in the trace is not rewritten
        ("shop.clash()", "the function"),
        ("__import__('shop.clash').clash()", "the function"),
        ("shop.money.Money.__name__", "Money"),  # an attribute only because another module imports it
        ("hasattr(shop, 'unused')", "False"),
        ("[name for name in dir(shop.starred) if name[0] != '_']", "['Listed', 'Sold']"),
        ("shop.starred.Sold is shop.hooked.Old is shop.hooked.Sold", "True"),
        ("shop.spaces.lists.NAMES", "['A']"),
        ("shop.spaces.exports.E.exported, hasattr(shop.spaces.exports.F, 'exported')", "True False"),
        ("vars(shop.orders)['Money'].__name__", "Money"),
        ("sorted(name for name in shop.exports.__dict__ if name[0] != '_')", "['Sold']"),
        ("hasattr(shop.spaces.deletes, 'B')", "False"),
        ("shop.spaces.looks_up.by_globals('C').__name__", "C"),
        ("shop.spaces.looks_up.by_vars('D').__name__", "D"),
        ("__import__('shop.ring.b').ring.a.PARTNER", "B"),  # a cycle, entered at its other end
        ("__import__('shop.loop.tries').loop.tries.FOUND", "False"),
    ],
)
def test_a_name_resolves_as_it_did(any_shop, expression, value):
    assert any_shop.both(f"import shop; print({expression})") == value


@pytest.mark.parametrize(
    "listing", ["dir(shop.orders)", "vars(shop.orders)", "exec('from shop.orders import *') or dir()"]
)
def test_the_builtins_that_a_module_is_lent_for_speed_are_not_listed(shop, listing):
    code = f"import shop.orders; own = shop.orders.fail.__globals__; print('len' in own, 'len' in ({listing}))"
    assert (shop.packed(code), shop.unpacked(code)) == ("True False", "False False")


def test_names_that_a_top_level_locals_does_not_touch_go_on_waiting(any_shop):
    assert any_shop.packed(f"import shop; shop.spaces.exports; {LOADED.format('shop.spaces.e shop.spaces.f')}") == (
        "shop.spaces.e"
    )


def test_a_class_that_only_declares_is_made_on_first_use(any_shop):
    code = """
        import enum, shop
        made = lambda: "Size" in [each.__name__ for each in enum.Enum.__subclasses__()]
        defined = shop.defined
        print(made(), defined.fresh(), made(), defined.Either)
    """
    printed = any_shop.packed(code)
    assert printed.startswith("False Parcel(size=<Size.SMALL: 1>, tags=[]) True")
    assert any_shop.unpacked(code) == printed.replace("False", "True")


def test_a_class_that_does_more_or_reads_what_changes_is_made_at_once(any_shop):
    code = """
        import os, shop
        defined = shop.defined
        os.environ["SHOP_MODE"] = "late"
        print(defined.KNOWN, defined.Copies.keys, defined.Limited.limit, defined.Asks.mode)
    """
    assert any_shop.both(code) == "['Decorated', 'Inherits'] ['a'] 1 None"


def test_a_pickle_finds_a_class_that_is_not_made_yet(any_shop):
    data = any_shop.unpacked("import pickle, shop; print(pickle.dumps(shop.defined.fresh()))")
    assert any_shop.packed(f"import pickle; print(pickle.loads({data}))") == "Parcel(size=<Size.SMALL: 1>, tags=[])"


def test_a_finalizer_has_its_names_when_python_shuts_down(any_shop):
    assert any_shop.both("import shop; till = shop.till.Till()") == "closed"


def test_a_star_import_from_outside_gets_what_waits(any_shop):
    code = "names = {}; exec('from shop.exports import *', names); print(names['Sold'].__name__, '_Hidden' in names)"
    assert any_shop.both(code) == "Sold False"


def test_a_missing_name_is_the_usual_error(any_shop):
    code = """
        import shop
        for module in shop, shop.hooked:
            try:
                module.nothing
            except AttributeError as error:
                print(error)
    """
    assert any_shop.both(code) == "module 'shop' has no attribute 'nothing'\nno nothing here"


@pytest.mark.parametrize(
    ("name", "kind"),
    [("function", "First"), ("function", "Dotted"), ("Record", "Second"), ("Params", "Third"), ("Plain", "Fourth")],
)
def test_string_annotations_resolve(any_shop, name, kind):
    code = f"import shop, typing; print(typing.get_type_hints(shop.hints.{name}))"
    assert f"shop.kinds.{kind.lower()}.{kind}" in any_shop.both(code)


def test_a_dataclass_knows_a_class_variable_by_a_name_that_could_wait(any_shop):
    code = "import dataclasses, shop; print([each.name for each in dataclasses.fields(shop.hints.Record)])"
    assert any_shop.both(code) == "['value']"


def test_a_librarys_name_can_be_patched_before_its_first_use(any_shop):
    code = """
        from unittest.mock import patch
        import shop
        with patch("shop.orders.Money", int):
            print(shop.Order().total())
        print(shop.Order().total())
    """
    assert any_shop.both(code) == "int\nMoney"


def test_eight_threads_race_on_first_use(any_shop):
    code = """
        import threading, shop
        from concurrent.futures import ThreadPoolExecutor
        racing, start = shop.racing, threading.Barrier(8)
        print("shop.racing.up" in sys.modules)

        def use(number):
            start.wait()
            names = ["Left", "Right"][:: 1 if number % 2 else -1]
            return frozenset(getattr(racing, name) for name in names)

        sys.setswitchinterval(1e-5)
        [classes] = set(ThreadPoolExecutor(8).map(use, range(8)))
        print(sorted(each.__name__ for each in classes))
    """
    assert {any_shop.packed(code) for _ in range(3)} == {"False\n['Left', 'Right']"}


def test_the_audit_keeps_each_planted_effect_eager_and_names_it(any_shop):
    named = {line.split()[0] for line in any_shop.report.splitlines() if line.startswith("  effects.")}
    assert named == {f"effects.{name}" for name in PLANTED}
    assert "  effects.registers changes effects.registry.HANDLERS\n" in any_shop.report
    assert any_shop.packed(LOADED.format("effects.middle effects.quiet effects.logs")) == "effects.logs"


def test_planted_effects_happen_though_no_name_of_theirs_is_used(any_shop):
    code = """
        import logging, mimetypes, os, warnings
        from effects.registry import *
        print(HANDLERS, Client.timeout, MODE, hooks(), Plugin.all(), Codec.known, show(1), isinstance(1, Shape))
        print(warnings.filters[0][1].pattern, logging.getLogger("planted").level, os.environ["PLANTED"])
        print(mimetypes.guess_type("a.planted")[0])
    """
    assert any_shop.both(code, SAY_EXIT="1").splitlines() == [
        "{'planted': 1} 5 planted ['planted'] ['Planted'] ['Planted'] planted True",
        "planted 5 yes",
        "text/planted",
        "planted exit",
    ]


def test_the_audit_of_names_takes_no_module_out_of_waiting(any_shop):
    assert [line for line in any_shop.report.splitlines() if line.startswith("  shop")] == [
        "  shop.spaces.exports changes shop.spaces.e.E.exported"
    ]


def test_a_package_that_the_user_keeps_eager_is_ordinary_files(shop):
    assert shop.packed(LOADED.format("kept.part")) == "kept.part"
    assert (shop.out / "kept" / "part.py").read_text() == "class Part: ..."


def test_the_switch_turns_waiting_off(any_shop):
    code = "import shop; print(sorted(name for name in sys.modules if name.startswith('shop')), type(shop))"
    assert any_shop.both(code, GRAPHGEN_WAITING="off") != any_shop.packed(code)


def test_the_switch_loads_the_traced_modules_at_the_start(any_shop):
    code = "print(sorted(name for name in sys.modules if name.startswith(('shop', 'effects'))))"
    assert "shop.money" in any_shop.both(code, GRAPHGEN_WAITING="preload")


def test_the_switch_takes_no_other_word(shop):
    assert 'GRAPHGEN_WAITING is "0". It must be on, off or preload.' in shop.failure("", GRAPHGEN_WAITING="0")


@pytest.mark.slow
def test_python_315_waits_with_its_own_lazy_imports(pack_on):
    code = "import shop; print(type(shop.make.__globals__['Order']).__name__)"
    assert pack_on("3.15").packed(code) == "lazy_import"
