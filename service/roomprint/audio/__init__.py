"""Audio decoding, resampling, block streaming, WAV output and the STFT."""
