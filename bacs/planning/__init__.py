"""From comfort bands to setpoints, by model predictive control (MPC) where a zone has a thermal model. It knows no bus.

`setpoints` is the way in: it records each slot's setpoints and plans, and reads them back. For each zone, `decision`
takes these steps. They work in °C, and only the stored `records` are in the zone's own unit.

    temperature    the zone's air and operative temperature now
    limits         its band over the `horizon`, by the `season`, its `occupancy`, the `humidity` and the daily `swing`
    margins        how far inside those limits a plan must stay
    planner        the `thermal` model's state and the `expectations` of weather and prices make a `prediction` model.
                   The `mpc` finds the best power for it, and `thermostat` turns that into operative setpoints
    coordination   zones that draw on the same `pools` of power are solved as one `joint` programme, at their `rates`.
                   The room in a pool follows from the measured `loads`, the `demand` charge and the `overshoot`.
                   Both allow for `night_running`
    ramps          the setpoints move towards the plan's, or without a plan towards the band's, at a limited rate
    air_setpoints  what a thermostat, which senses only the air, must be given
    hazards        whether the result is fit to be written
    presentation   the plan as users read it, with its `reasons`

`shared` holds what the zones of one slot have in common, and `overrides` what operators have entered.
"""
