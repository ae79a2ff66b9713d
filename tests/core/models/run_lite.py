"""Runs models in the real Paddle-Lite, under its own Python: JSON in, a line for each out."""

import json
import os
import sys

import numpy as np
from paddlelite import lite


def predictor(path):
    if os.path.exists(f"{path}/model.pdmodel") or os.path.exists(f"{path}/__model__"):
        config = lite.CxxConfig()
        targets = (lite.TargetType.X86, lite.TargetType.Host)
        config.set_valid_places([lite.Place(t, lite.PrecisionType.FP32) for t in targets])
    else:
        config = lite.MobileConfig()
    (config.set_model_dir if os.path.isdir(path) else config.set_model_from_file)(path)
    return lite.create_paddle_predictor(config)


job = json.load(sys.stdin)
for path in job["models"]:
    model = predictor(path)
    for index, given in enumerate(job["inputs"]):
        array = np.array(given["data"], given["dtype"]).reshape(given["shape"])
        model.get_input(index).from_numpy(array)
    model.run()
    print("result", json.dumps(model.get_output(0).numpy().ravel().tolist()), flush=True)
