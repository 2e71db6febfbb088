import json

import numpy as np

import streamscope


def launches(profile):
    """Each kernel's row and arguments, in time order, with what its model needs of each memory."""
    found = []
    for row in profile.slices.sort_by("start_ns").to_pylist():
        if row["kind"] == "kernel":
            arguments = json.loads(profile.arguments["json"][row["arguments"]].as_py())
            model = profile.models[arguments["model"]]
            plans = streamscope.summary(model)["memory_plans"]
            needs = {each["memory"]: each["high_water_bytes"] for each in plans}
            found.append(row | arguments | needs | {"model": model})
    return found


def random(*shape, kind=np.float32):
    return np.random.default_rng(sum(shape)).standard_normal(shape).astype(kind)
