"""Schemathesis over every route, as an admin."""

import subprocess
import sys

import pytest

from bacs.site.roles import Role


@pytest.mark.full
def test_no_request_gives_a_server_error(clients, tmp_path):
    api = clients[Role.ADMIN]
    # Real names get requests past the 404s. The admin's own token has to outlast the run.
    (tmp_path / "schemathesis.toml").write_text(
        '[[operations]]\ninclude-path-regex = "/(models|zones)/"\nparameters = { name = "room", number = 1 }\n'
        '[[operations]]\ninclude-method = "DELETE"\ninclude-path-regex = "/tokens/"\nparameters = { name = "x" }\n'
    )
    options = [
        "--checks",
        "not_a_server_error",
        "--max-examples",
        "12",
        "--seed",
        "1",
        "--phases",
        "examples,coverage,fuzzing",
    ]
    options += ["--header", f"Authorization: {api.headers['Authorization']}", "--exclude-path", "/api/v1/imports"]
    command = [sys.executable, "-m", "schemathesis.cli", "run", str(api.base_url.join("/openapi.json")), *options]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, "generated" in done.stdout) == (0, True), done.stdout[-6000:] + done.stderr
