from tests.support.demo import try_the_demo


def test_the_demo_serves_the_simulated_room_and_stops_cleanly(monkeypatch):
    monkeypatch.delenv("BACS_WORKERS")
    try_the_demo()
