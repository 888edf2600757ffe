"""Impulse response synthesis and convolution."""
