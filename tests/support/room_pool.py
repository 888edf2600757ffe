"""Small batches of simulated recordings for the tests of training."""

import torch

from roomprint_training.data.recording_synthesis import RecordingSynthesizer
from roomprint_training.data.rir_buffer import RoomPool, load_rooms
from roomprint_training.data.room_simulation import Family
from roomprint_training.data.shards import FamilySamplingConfig, ShardWriter
from support.audio import load_example

CPU = torch.device("cpu")


def build_bare_room_pool(room_count, directory):
    family = FamilySamplingConfig(batch_fraction=1, shard_fraction=1, plain_probability=1)
    pool = RoomPool({Family.BARE: family}, shard_capacity=1, batch_room_count=room_count)
    path = ShardWriter({Family.BARE: room_count}, 0, directory).write_shard(0)[Family.BARE]
    pool.add_rooms(Family.BARE, load_rooms(path, CPU))
    return pool


def build_synthesizer():
    return RecordingSynthesizer([load_example("dry.opus")[:, 0] * 10], [], CPU)
