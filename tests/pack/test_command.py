import pytest

from tests.deploy.tools import isolated, run
from tests.pack.site import Site

SHOP = {"shop/__init__.py": "from shop.orders import Order", "shop/orders.py": "class Order: pass"}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("shop"), {"shop": SHOP}, "import shop")
    return site.pack("--requirements", "held.txt")


def test_the_folder_answers_on_a_bare_python(shop):
    assert shop.packed("print(app.graph.invoke({'log': []}))") == "{'log': ['a']}"
    assert run(*isolated(), "-B", shop.out) == ""


def test_an_import_waits_for_its_first_use(shop):
    code = "import shop; print('shop.orders' in sys.modules, shop.Order.__name__, 'shop.orders' in sys.modules)"
    assert shop.packed(code) == "False Order True"


def test_requirements_lists_what_the_folder_holds(shop):
    lines = (shop.source / "held.txt").read_text().splitlines()[2:]
    assert [line.partition("==")[0] for line in lines] == ["msgpack", "shop"]
