"""Times `GET /survey` on a temporary SQLite database: python benchmarks/survey.py [ROOM_COUNT ...]."""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import sqlalchemy as sa
from fastapi.testclient import TestClient

from roomprint.api.app import create_app
from roomprint.assessment.enums import Use
from roomprint.estimation.parameterization import DECAY
from roomprint.services.audio_input import open_audio
from roomprint.services.estimation import load_model, observe_recording
from roomprint.settings import DEFAULT_OWNER, Settings
from roomprint.store.database import open_database
from roomprint.store.repository import RoomKey, RoomRepository
from roomprint.store.tables import rooms

EXAMPLES = Path(__file__).parents[1] / "examples"
USES = (Use.CLASSROOM, Use.TEACHING, Use.CONFERENCING, Use.MEETING)


def store_rooms(database_url: str, room_count: int) -> None:
    """Stores three observations per room. The RT60s span 0.3 to 1.3 s, and half of the sizes are known."""
    observations, rng = [], np.random.default_rng(0)
    for path in sorted(EXAMPLES.glob("classroom-*.opus")):
        with open_audio(path) as source:
            observations.append(observe_recording(source, load_model()))
    engine = open_database(database_url)
    repository, futures = RoomRepository(engine), []
    for index in range(room_count):
        key, shift = RoomKey(DEFAULT_OWNER, f"room-{index}"), rng.uniform(np.log(0.25), 0)
        for observation in observations:
            mean = observation.likelihood.mean.copy()
            mean[DECAY] += shift
            shifted = replace(observation, likelihood=observation.likelihood._replace(mean=mean))
            futures.append(repository.submit_observation(key, shifted))
    for future in futures:
        future.result()
    with engine.begin() as connection:
        connection.execute(
            rooms.update().where(rooms.c.id == sa.bindparam("room_id")),
            [
                {
                    "room_id": f"room-{index}",
                    "use": rng.choice(USES),
                    "volume_m3": rng.uniform(50, 400) if index % 2 else None,
                }
                for index in range(room_count)
            ],
        )
    engine.dispose()


def measure_cpu_time_s(client: TestClient, path: str, media_type: str = "*/*", count: int = 3) -> float:
    """Returns the shortest of `count` requests."""
    times_s = []
    for _ in range(count):
        start_s = time.process_time()
        client.get(path, headers={"Accept": media_type}).raise_for_status()
        times_s.append(time.process_time() - start_s)
    return min(times_s)


def main() -> None:
    print("CPU seconds\nrooms  first request  later page  whole CSV  one assessment per room")
    for room_count in map(int, sys.argv[1:] or (1000, 10_000)):
        with tempfile.TemporaryDirectory() as directory:
            database_url = f"sqlite:///{directory}/rooms.db"
            store_rooms(database_url, room_count)
            app = create_app(Settings(database_url=database_url))
            with TestClient(app, "http://localhost", client=("127.0.0.1", 0)) as client:
                cold_s = measure_cpu_time_s(client, "/survey", count=1)
                page_s = measure_cpu_time_s(client, "/survey")
                csv_s = measure_cpu_time_s(client, "/survey", "text/csv")
                room_s = np.mean(
                    [measure_cpu_time_s(client, f"/rooms/room-{n}/assessment") for n in range(20)]
                )
        print(f"{room_count:5}  {cold_s:13.2f}  {page_s:10.2f}  {csv_s:9.2f}  {room_s * room_count:23.1f}")


if __name__ == "__main__":
    main()
