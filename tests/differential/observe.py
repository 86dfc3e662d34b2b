"""What a call returned and stored, as plain data without the ids and times that differ from run to run."""

import dataclasses
import re

ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b[0-9a-f]{32}\b")
VERSION = re.compile(r"(\d{32})\.[\d.e -]+")
TIME = re.compile(r"\d{4}-\d\d-\d\dT.*")
CALLER = "00000000-0000-0000-0000-000000000000"
OWN_ERRORS = ("ValueError", "KeyError")


def export(saver):
    """The saver's three tables. LangGraph's saver and ours lay them out alike."""
    storage = {namespace: dict(entries) for namespace, entries in saver.storage.get("t", {}).items() if entries}
    return storage, {key: dict(writes) for key, writes in saver.writes.items() if writes}, dict(saver.blobs)


def restore(saver, tables):
    for table in (saver.storage, saver.writes, saver.blobs):
        table.clear()
    saver.storage["t"].update(tables[0])
    saver.writes.update(tables[1])
    saver.blobs.update(tables[2])


class Observer:
    """Ids that the thread had before the call stay as they are. New ones are named after their step and task."""

    def __init__(self, saver, before, keeps_ids):
        self.saver, self.before, self.keeps_ids = saver, before, keeps_ids
        self.names = {CALLER: "caller"}
        self.changed = []
        if saver is not None:
            self._name_ids()

    def _name_ids(self):
        (old_storage, old_writes, _), (storage, writes, _) = self.before, export(self.saver)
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

    def stored(self):
        """The checkpoints that the call made, or saved writes against, by namespace and name."""
        found = {}
        for key in self.changed:
            place = dict(zip(("thread_id", "checkpoint_ns", "checkpoint_id"), key, strict=True))
            saved = self.saver.get_tuple({"configurable": place})
            writes = {}
            for task_id, channel, value in saved.pending_writes:
                writes.setdefault(self.plain(task_id), {}).setdefault(channel, []).append(self.plain(value))
            record = {"writes": writes}
            if key[2] not in self.before[0].get(key[1], ()):
                parent = saved.parent_config and saved.parent_config["configurable"]["checkpoint_id"]
                record |= self.plain({**saved.checkpoint, "metadata": saved.metadata, "parent": parent})
            found.setdefault(self.plain(f"{key[1]}@{key[2]}"), []).append(record)
        # Tasks that saved nothing have no name to tell their subgraphs apart by.
        return {name: same[0] if len(same) == 1 else {"twins": unordered(same)} for name, same in found.items()}

    def plain(self, value):
        if isinstance(value, str):
            if len(value) < 25 or self.keeps_ids:
                return value
            if version := VERSION.fullmatch(value):
                return int(version[1])
            return "time" if TIME.match(value) else ID.sub(lambda found: self.names.get(found[0], "id"), value)
        if isinstance(value, dict):
            shown = {self.plain(key): self.plain(item) for key, item in value.items()}
            return shown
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
        if dataclasses.is_dataclass(value):
            fields = {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
            return {"type": type(value).__name__, **self.plain(fields)}
        return value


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
