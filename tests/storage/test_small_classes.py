"""The warnings, the serializer adapter and StreamChannel do what LangGraph's do, apart from their wording."""

import asyncio
import pickle
from importlib import import_module
from random import Random

import pytest


def on_both(module, observe):
    ours, real = (observe(import_module(f"{package}.{module}")) for package in ("graphgen_runtime", "langgraph"))
    assert ours == real


def outcome(function, *arguments, **keywords):
    try:
        return function(*arguments, **keywords)
    except Exception as error:
        return type(error)


def test_warnings():
    def observe(module):
        base = module.LangGraphDeprecationWarning
        made = [getattr(module, name)("Gone..", 7) for name in sorted(module.__all__) if "Since" in name]
        made += [pickle.loads(pickle.dumps(warning)) for warning in made]
        made += [base("Gone", since=(4, 2)), base(message="Gone", since=(4, 2), expected_removal=(4, 9))]
        facts = [(each.args, each.message, each.since, each.expected_removal, str(each)[:6]) for each in made]
        return facts, [isinstance(each, DeprecationWarning) for each in made], outcome(base, "Gone")

    on_both("warnings", observe)


def test_a_serializer_without_tags_is_adapted():
    def observe(module):
        adapted = module.maybe_add_typed_methods(pickle)
        stored = adapted.dumps_typed({"a": 1})
        is_typed = [isinstance(serde, module.SerializerProtocol) for serde in (pickle, adapted)]
        return stored, adapted.loads_typed(stored), is_typed, module.maybe_add_typed_methods(adapted) is adapted

    on_both("checkpoint.serde.base", observe)


@pytest.mark.parametrize("is_async", [False, True])
def test_random_uses_of_a_stream_channel(is_async):
    async def use(channel, random):
        reader, seen, left = None, [], list(range(random.randrange(4)))

        def advance():
            for _ in range(random.randrange(3) if left else 0):
                channel.push(("from the run", left[-1]))
            return bool(left) and left.pop() is not None

        async def advance_async():
            return advance()

        actions = {
            "bind": lambda: channel._bind(is_async=is_async),
            "pump": lambda: vars(channel).update(_request_more=advance, _arequest_more=advance_async),
            "push": lambda: channel.push(len(seen)),
            "close": channel.close,
            "fail": lambda: channel.fail(KeyError()),
            "read the other way": lambda: (iter if is_async else aiter)(channel),
            "tee for nobody": lambda: channel.tee(0),
        }
        for name in random.choices([*actions, "subscribe", "read"], [6, 3, 4, 1, 1, 1, 1, 4, 6], k=20):
            try:
                if name == "subscribe":
                    reader = (aiter if is_async else iter)(channel)
                elif name == "read":
                    seen.append(await anext(reader, "end") if is_async else next(reader, "end"))
                else:
                    seen.append(actions[name]())
            except Exception as error:
                seen.append(type(error))
        return seen

    async def use_many(module):
        return [await use(module.StreamChannel(), Random(seed)) for seed in range(500)]

    on_both("stream.stream_channel", lambda module: asyncio.run(use_many(module)))
