"""What a call returned and stored, as plain data without the ids and times that differ from run to run."""

import dataclasses
import json
import re

ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b[0-9a-f]{32}\b")
VERSION = re.compile(r"(\d{32})\.[\d.e -]+")
TIME = re.compile(r"\d{4}-\d\d-\d\dT.*")
STORED_ERROR = re.compile(r"(\w+Error)\(.* ")  # with a message that an engine worded
CALLER = "00000000-0000-0000-0000-000000000000"
PRIVATE_KEYS = ("response_schema", "__pregel_checkpointer")
SCALARS = {type(None), bool, int, float}
OWN_ERRORS = ("ValueError", "KeyError")


def export(saver):
    """The saver's three tables. LangGraph's saver and ours lay them out alike."""
    storage = {namespace: dict(entries) for namespace, entries in saver.storage.get("t", {}).items() if entries}
    return storage, {key: dict(writes) for key, writes in saver.writes.items() if writes}, dict(saver.blobs)


def restore(saver, tables):
    for table in (saver.storage, saver.writes, saver.blobs):
        table.clear()
    storage, writes, blobs = tables
    saver.storage["t"].update({namespace: dict(entries) for namespace, entries in storage.items()})
    saver.writes.update({key: dict(each) for key, each in writes.items()})
    saver.blobs.update(blobs)


def from_sqlite(database, saver):
    for namespace, parent, kind, data, metadata in database.execute(
        "SELECT checkpoint_ns, parent_checkpoint_id, type, checkpoint, metadata FROM checkpoints ORDER BY checkpoint_id"
    ):
        checkpoint = saver.serde.loads_typed((kind, data))
        place = {"thread_id": "t", "checkpoint_ns": namespace, "checkpoint_id": parent}
        versions = checkpoint["channel_versions"]
        new = {key: version for key, version in versions.items() if ("t", namespace, key, version) not in saver.blobs}
        saver.put({"configurable": place}, checkpoint, json.loads(metadata), new)
    for namespace, checkpoint_id, task_id, position, channel, kind, data, path in database.execute(
        "SELECT checkpoint_ns, checkpoint_id, task_id, idx, channel, type, value, task_path FROM writes"
    ):
        saver.writes["t", namespace, checkpoint_id][task_id, position] = task_id, channel, (kind, data), path
    return saver


class Observer:
    """Ids that the thread had before the call stay as they are. New ones are named after their step and task."""

    def __init__(self, saver, before, after, keeps_ids):
        self.saver, self.before, self.keeps_ids = saver, before, keeps_ids
        self.names = {CALLER: "caller"}
        self.changed = []
        if after is not before:
            self._name_ids(after)

    def _name_ids(self, after):
        (old_storage, old_writes, _), (storage, writes, _) = self.before, after
        for namespace, entries in storage.items():
            for checkpoint_id, entry in entries.items():
                key, is_old = ("t", namespace, checkpoint_id), checkpoint_id in old_storage.get(namespace, ())
                if is_old:
                    self.names[checkpoint_id] = checkpoint_id[4:13]
                    self.names |= {task_id: task_id[:6] for task_id, _ in writes.get(key, ()) if task_id != CALLER}
                else:
                    name = self.names[checkpoint_id] = f"step{self.saver.serde.loads_typed(entry[1])['step']}"
                    for task_id, _, _, path in writes.get(key, {}).values():
                        self.names.setdefault(task_id, f"{name}{path.replace('__pregel_', '')}")
                if not is_old or writes.get(key) != old_writes.get(key):
                    self.changed.append(key)

    def stored(self, known_deltas):
        """The checkpoints that the call made, or saved writes against, by namespace and name."""
        found = {}
        for key in self.changed:
            place = dict(zip(("thread_id", "checkpoint_ns", "checkpoint_id"), key, strict=True))
            name, record = self.plain(f"{key[1]}@{key[2]}"), {"writes": self._new_writes(key)}
            if key[2] not in self.before[0].get(key[1], ()):
                record |= self._checkpoint({"configurable": place}, known_deltas.get(key[2]))
            found.setdefault(name, []).append(record)
        # Tasks that saved nothing have no name to tell their subgraphs apart by.
        return {name + "'" * at: each for name, same in found.items() for at, each in enumerate(unordered(same))}

    def _new_writes(self, key):
        """By task. A saver keeps the first write at each position, so a finished task's second list means nothing."""
        old, now, found = self.before[1].get(key, {}), self.saver.writes.get(key, {}), {}
        finished = {task_id for task_id, position in old if position >= 0 and task_id != CALLER}
        for (task_id, position), (_, channel, value, _) in sorted(now.items()):
            if task_id == CALLER and channel == "__resume__" and (CALLER, 0) in old:
                continue  # it is saved beside an earlier Command's update, where a SQL saver keeps the older answer
            if position < 0 or task_id not in finished:
                shown, place = self._load(channel, value), (task_id, position)
                if place not in old or (position < 0 and shown != self._load(channel, old[place][2])):
                    found.setdefault(self.plain(task_id), {}).setdefault(channel, []).append(shown)
                elif channel == "__error__":
                    found.setdefault(self.plain(task_id), {})["failed before"] = True
        return found

    def _load(self, channel, value):
        loaded = self.plain(self.saver.serde.loads_typed(value))
        return unordered(loaded) if channel == "__interrupt__" else loaded

    def _checkpoint(self, config, delta):
        saved = self.saver.get_tuple(config)
        values = saved.checkpoint["channel_values"]
        if "delta" in saved.checkpoint["channel_versions"]:
            values["delta"] = self._rebuilt_delta(config, values) if delta is None else delta
        parent = saved.parent_config and saved.parent_config["configurable"]["checkpoint_id"]
        return self.plain({**saved.checkpoint, "metadata": saved.metadata, "parent": parent})

    def _rebuilt_delta(self, config, values):
        if "delta" in values:
            return values["delta"].value
        history = self.saver.get_delta_channel_history(config=config, channels=["delta"])["delta"]
        items = getattr(history.get("seed"), "value", [])
        for *_, write in history["writes"]:
            items = items + write if isinstance(write, list) else write.value
        return items

    def plain(self, value):
        if type(value) in SCALARS:
            return value
        if isinstance(value, str):
            if " " not in value and (len(value) < 25 or self.keeps_ids):
                return value
            if stored_error := STORED_ERROR.match(value):
                return stored_error[1]
            if len(value) < 25 or self.keeps_ids:
                return value
            if version := VERSION.fullmatch(value):
                return int(version[1])
            return "time" if TIME.match(value) else ID.sub(lambda found: self.names.get(found[0], "id"), value)
        if isinstance(value, dict):
            return {self.plain(key): self.plain(item) for key, item in value.items() if key not in PRIVATE_KEYS}
        if isinstance(value, BaseException):
            return describe(value)
        if isinstance(value, (set, frozenset)):
            return {"set": sorted(value)}
        if hasattr(value, "_asdict"):
            return {"type": type(value).__name__, **self.plain(value._asdict())}
        if isinstance(value, (list, tuple)):
            return (list if isinstance(value, list) else tuple)(map(self.plain, value))
        if type(value).__name__ == "Send":
            return {"type": "Send", "node": value.node, "arg": self.plain(value.arg)}
        if hasattr(value, "model_dump"):
            return {"type": type(value).__name__, **self.plain(dict(value))}
        if dataclasses.is_dataclass(value):
            fields = {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
            return {"type": type(value).__name__, **self.plain(fields)}
        return value if isinstance(value, (int, float)) else type(value).__name__


def describe(error):
    """An engine words its own errors, so only their class counts. The program's errors have a one-word message."""
    kind = type(error).__name__
    return f"{kind}({error})" if kind in OWN_ERRORS and " " not in str(error) else kind


def canonical(value):
    if isinstance(value, dict):
        return f"{{{','.join(sorted(f'{key}:{canonical(item)}' for key, item in value.items()))}}}"
    return f"[{','.join(map(canonical, value))}]" if isinstance(value, (list, tuple)) else repr(value)


def unordered(items):
    return sorted(items, key=canonical)
