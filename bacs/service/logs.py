"""The service's log, as text or as a JSON object a line."""

import json
import logging
import re
from datetime import UTC, datetime

# No message is meant to hold a secret. This is for the text of a library's exception.
_SECRET = re.compile(r"(bacs_)[\w-]{40,}|(://[^/:@\s]*:)[^@\s]+(?=@)|((?:apikey|password)=)[^&\s]+")


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__("%(message)s" if as_json else "%(asctime)s %(levelname)s %(message)s")
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        text = _SECRET.sub(r"\1\2\3***", super().format(record))
        if not self._as_json:
            return text
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        return json.dumps({"time": time, "level": record.levelname.lower(), "logger": record.name, "message": text})


def start(as_json: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(as_json))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.captureWarnings(capture=True)
    logging.getLogger("bacs").setLevel(logging.INFO)
