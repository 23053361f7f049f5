"""Faults against two real gateways, and a checker that knows only what their clients saw."""
