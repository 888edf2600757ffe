"""The speed baseline: the paper's network in eager PyTorch behind FastAPI, with rooms in memory."""

from collections import defaultdict

import soundfile as sf
import torch
from fastapi import FastAPI, UploadFile

from roomprint.estimation.features import compute_paper_features
from roomprint_training.estimator.networks import Architecture

torch.set_num_threads(1)
app, network, predictions = FastAPI(), Architecture.PAPER.build_network().eval(), defaultdict(list)


@app.post("/rooms/{room_id}/observations", status_code=201)
def add_observation(room_id: str, file: UploadFile) -> list[list[float]]:
    audio = torch.from_numpy(sf.read(file.file, dtype="float32")[0].T[None])
    with torch.inference_mode():
        predictions[room_id].append(network(*compute_paper_features(audio).values())[0][0].tolist())
    return predictions[room_id][-1]
