"""A dataset: a heater's log, which has no rewards, becomes episodes."""

import pandas as pd

import preflab

log = pd.read_csv("heater_log.csv")  # day, hour, inside, outside, heater
days = [
    {"observations": day[["inside", "outside"]].to_numpy(), "actions": (day["heater"] == "on").to_numpy()}
    for _, day in log.groupby("day")
]
print(preflab.save_episodes("runs/log", days, env="room:Room"))
