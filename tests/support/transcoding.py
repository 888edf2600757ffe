"""Containers with several streams, unusual timestamps or changing formats."""

import io
from fractions import Fraction

import av
import numpy as np

from support.audio import SAMPLE_RATE_HZ


def mux_tracks(tracks, container, codec, rate=48_000, default_index=None, start_s=0, video_codec=None):
    """Encode (samples, channels) arrays at SAMPLE_RATE_HZ as one audio stream each."""
    file = io.BytesIO()
    options = {"output_ts_offset": str(start_s)}
    with av.open(file, "w", container, container_options=options) as output:
        video = output.add_stream(video_codec, 25, width=64, height=64) if video_codec else None
        layouts = [{1: "mono", 2: "stereo"}[track.shape[1]] for track in tracks]
        streams = [output.add_stream(codec, rate, layout=layout) for layout in layouts]
        if default_index is not None:
            streams[default_index].disposition = av.stream.Disposition.default.value
        packets = []
        for track, layout, stream in zip(tracks, layouts, streams, strict=True):
            for start in range(0, len(track), 640):
                block = np.ascontiguousarray(track[start : start + 640].T, np.float32)
                frame = av.AudioFrame.from_ndarray(block, "fltp", layout)
                frame.sample_rate, frame.time_base = SAMPLE_RATE_HZ, Fraction(1, SAMPLE_RATE_HZ)
                frame.pts = start
                packets += stream.encode(frame)
            packets += stream.encode(None)
        if video:
            for index in range(25 * len(tracks[0]) // SAMPLE_RATE_HZ):
                picture = av.VideoFrame.from_ndarray(np.zeros((64, 64, 3), np.uint8))
                picture.pts = index
                packets += video.encode(picture)
            packets += video.encode(None)
        output.mux(packets)
    return file.getvalue()
