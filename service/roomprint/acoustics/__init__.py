"""Room acoustics on arrays: bands, decay analysis and simulation."""
