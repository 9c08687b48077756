"""What a newcomer does with `bacs demo`."""

from pathlib import Path

from tests.support.commands import eventually, running


def polled_qualities(api):
    """None stands for a point with no history, until its first poll is stored."""
    return {p["latest"] and p["latest"]["quality"] for p in api.get("/points").json()["items"] if p["device"]}


def try_the_demo(**how):
    with running("demo", "--port", 0, **how) as demo:
        token, url = demo.wait_for(r'curl -H "Authorization: Bearer (\S+)" (\S+)').groups()
        folder = Path(demo.wait_for(r"Site file +(\S+)")[1]).parent
        with demo.client(token) as api:
            eventually(lambda: polled_qualities(api) - {"suspect"} == {"good"})  # the demo freezes one sensor
            setpoint = api.get(url).json()
            estimate = api.get("/models/room/estimate").json()
            (truth,) = api.get(
                "/readings", params={"point": "operative_t", "from": estimate["time"], "limit": 1}
            ).json()["items"]
        assert setpoint["temperature"]["source"] == "estimator"
        assert setpoint["band"]["low"] < setpoint["heating"]["operative"] < setpoint["band"]["high"]
        assert len(estimate["inputs"]) == 20
        assert abs(estimate["targets"]["operative_t"]["value"] - truth["value"]) < 0.5
        assert demo.stop() == 0
        assert "Traceback" not in demo.output, demo.output
        assert "Warning" not in demo.output
        assert not folder.exists()
