from unittest.mock import patch

from bacs.store.database import Database, DatabaseError


def outage():
    """A SQLite file that can be neither read nor written, which a test cannot bring about for real as root."""
    return patch.object(Database, "read", side_effect=DatabaseError("The disk has gone."))
