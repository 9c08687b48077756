"""Plain names for what files call their columns."""

import re
import unicodedata


def snake_case(text: str) -> str:
    plain = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return "_".join(
        re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z\d])(?=[A-Z][a-z])|(?<=[a-z]{2})(?=[A-Z])", " ", plain).lower())
    )
