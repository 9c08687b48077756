"""Readings that wait on disk while the database cannot take them."""

import json
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from time import time_ns
from typing import Self

from bacs.site.schema import Site
from bacs.store.records import Origin, Quality, Reading

logger = logging.getLogger(__name__)


class Spool:
    """A folder with a file for each batch. Storing a batch twice changes nothing, so a crash can lose none."""

    def __init__(self, folder: Path, megabytes: int) -> None:
        self._folder, self._limit = folder, megabytes * 10**6

    @classmethod
    def of(cls, site: Site) -> Self:
        return cls(site.path.parent / site.settings.spool, site.settings.spool_megabytes)

    @property
    def size(self) -> int:
        size = 0
        for path in self._folder.glob("*.json"):
            with suppress(FileNotFoundError):  # it has just been stored
                size += path.stat().st_size
        return size

    def add(self, readings: Sequence[Reading]) -> None:
        """It raises OSError if the disk or the spool is full."""
        data = json.dumps([(r.point, r.slot.timestamp(), *r[2:]) for r in readings], separators=(",", ":")).encode()
        if self.size + len(data) > self._limit:
            raise OSError(f"it has reached its limit of {self._limit // 10**6} MB")
        self._folder.mkdir(exist_ok=True)
        draft = self._folder / f"{time_ns()}-{os.getpid()}.part"
        try:
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(draft.with_suffix(".json"))
        finally:
            draft.unlink(missing_ok=True)

    def batches(self) -> Iterator[list[Reading]]:
        """Oldest first. A batch is deleted when the next is asked for."""
        for path in sorted(self._folder.glob("*.json")):
            try:
                batch = [
                    Reading(point, datetime.fromtimestamp(slot, UTC), value, Quality(quality), Origin(origin), coverage)
                    for point, slot, value, quality, origin, coverage in json.loads(path.read_bytes())
                ]
            except FileNotFoundError:
                continue  # another process of the site has stored it
            except (ValueError, TypeError):
                logger.error("%s is damaged, and is set aside", path.replace(path.with_suffix(".damaged")))
                continue
            yield batch
            path.unlink(missing_ok=True)
