"""A wheel's files, read, changed and written again with a true RECORD."""

from __future__ import annotations

import base64
import csv
import hashlib
import io
import os
import zipfile
from dataclasses import dataclass
from pathlib import Path

from graphgen.diagnostics import refusal

PRIVATE_PREFIX = "_graphgen_"  # of the one package that graphgen adds


@dataclass
class Archive:
    files: dict[str, bytes]
    executable: set[str]
    info: str  # the .dist-info folder
    time: tuple[int, int, int, int, int, int]  # the backend's, which follows SOURCE_DATE_EPOCH

    @classmethod
    def read(cls, file: Path) -> Archive:
        try:
            with zipfile.ZipFile(file) as source:
                members = [each for each in source.infolist() if not each.is_dir()]
                files = {each.filename: source.read(each) for each in members}
            (record,) = (each for each in members if each.filename.partition("/")[2] == "RECORD" and _is_info(each))
            info = record.filename.partition("/")[0]
            files[f"{info}/METADATA"].decode()
        except (zipfile.BadZipFile, ValueError, KeyError) as error:
            raise refusal(f"the build backend wrote a wheel that is not valid ({error!r})") from None
        return cls(
            files, {each.filename for each in members if each.external_attr >> 16 & 0o100}, info, record.date_time
        )

    def importable(self) -> dict[str, str]:
        """The name of each member that is installed on the import path, by its place there."""
        data = f"{self.info.removesuffix('.dist-info')}.data/"
        places = {name.removeprefix(f"{data}purelib/").removeprefix(f"{data}platlib/"): name for name in self.files}
        return {place: name for place, name in places.items() if not place.startswith((data, f"{self.info}/"))}

    def scripts(self) -> dict[str, bytes]:
        folder = f"{self.info.removesuffix('.dist-info')}.data/scripts/"
        return {name.removeprefix(folder): data for name, data in self.files.items() if name.startswith(folder)}

    def zipped(self) -> bytes:
        record = f"{self.info}/RECORD"
        # Signatures of the old RECORD go with it. Installers expect the metadata last.
        names = sorted((name for name in self.files if not name.startswith(record)), key=self._order)
        rows = [(name, f"sha256={_digest(self.files[name])}", len(self.files[name])) for name in names]
        csv.writer(listing := io.StringIO(), lineterminator="\n").writerows([*rows, (record, "", "")])
        with zipfile.ZipFile(data := io.BytesIO(), "w") as target:
            for name in (*names, record):
                member = zipfile.ZipInfo(name, self.time)
                member.create_system = 3
                member.external_attr = (0o100755 if name in self.executable else 0o100644) << 16
                content = listing.getvalue().encode() if name == record else self.files[name]
                target.writestr(member, content, zipfile.ZIP_DEFLATED)
        return data.getvalue()

    def _order(self, name: str) -> tuple[bool, str]:
        return name.startswith(f"{self.info}/"), name


def _is_info(member: zipfile.ZipInfo) -> bool:
    return member.filename.partition("/")[0].endswith(".dist-info")


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()


def check_replaceable(file: Path) -> None:
    """The project's plain wheel has the same name."""
    if os.path.lexists(file):
        try:
            with zipfile.ZipFile(file) as earlier:
                is_ours = any(name.startswith(PRIVATE_PREFIX) for name in earlier.namelist())
        except (OSError, zipfile.BadZipFile):
            is_ours = False
        if not is_ours:
            message = "the wheel would replace this, and graphgen did not write it"
            raise refusal(message, file, "Move it away, or choose another output.")
