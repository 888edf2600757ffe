import subprocess
import sys
from pathlib import Path

from support.audio import make_clip
from support.server import post_observation, run_server


def test_responses_conform_to_openapi_schema(tmp_path):
    with run_server(tmp_path) as (_, client):
        post_observation(client, "b-204", make_clip(0))
        checks = (
            "not_a_server_error,status_code_conformance,content_type_conformance,"
            "response_schema_conformance,negative_data_rejection"
        )
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{client.base_url}/openapi.json",
            "--seed=1",
            "--max-examples=10",
            f"--checks={checks}",
            "--phases=examples,coverage,fuzzing",
        ]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
