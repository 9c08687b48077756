"""What a newcomer does with `bacs demo`."""

from pathlib import Path

from tests.support.commands import eventually, running


def has_processed_a_slot(api):
    return api.get("/models/room/estimate").is_success and api.get("/zones/room/setpoints").json()["items"]


def measured_operative(api, time):
    """The slot is still open, if the demo started across the end of the one before."""
    stored = api.get("/readings", params={"point": "operative_t", "from": time, "limit": 1}).json()["items"]
    (point,) = (point for point in api.get("/points").json()["items"] if point["name"] == "operative_t")
    return (stored[0] if stored else point["latest"])["value"]


def try_the_demo(**how):
    with running("demo", "--port", 0, **how) as demo:
        token, url = demo.wait_for(r'curl -H "Authorization: Bearer (\S+)" (\S+)').groups()
        folder = Path(demo.wait_for(r"Site file +(\S+)")[1]).parent
        with demo.client(token) as api:
            eventually(lambda: has_processed_a_slot(api))
            qualities = {p["latest"]["quality"] for p in api.get("/points").json()["items"] if p["device"]}
            setpoint = api.get(url).json()
            estimate = api.get("/models/room/estimate").json()
            truth = measured_operative(api, estimate["time"])
        assert qualities == {"good"}
        assert setpoint["temperature"]["source"] == "estimator"
        assert setpoint["band"]["low"] < setpoint["heating"]["operative"] < setpoint["band"]["high"]
        assert len(estimate["inputs"]) == 20
        assert abs(estimate["targets"]["operative_t"]["value"] - truth) < 0.5
        assert demo.stop() == 0
        assert "Traceback" not in demo.output, demo.output
        assert "Warning" not in demo.output
        assert not folder.exists()
