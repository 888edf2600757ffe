"""From speech to figures: features, the network, fusion."""
