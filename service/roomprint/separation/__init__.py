"""Talker separation from two channels: localization, spatial covariance estimation and filtering."""
