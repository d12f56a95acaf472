"""Simulation plus gradient, against JAX."""

import os

from harness import report, script, timed

import upslope as up

CASES = [
    ("call-admission", "classic", 0, 6e7),
    ("puck-flat", up.Network(8), 8, 6e7),
    ("puck-flat", up.Network(64), 64, 2e7),
]


def rate(name, form, steps, threads):
    return steps / timed(lambda: up.gpomdp(name, form, beta=0.95, steps=steps, threads=threads))[0]


def main():
    for name, form, hidden, steps in CASES:
        what = f"{name}, {hidden} hidden units" if hidden else name
        ours, alone = rate(name, form, steps, None), rate(name, form, steps / 2, 1)
        report(f"{what}: all cores against one", f"{ours / 1e6:.1f}M steps/s", f"{alone / 1e6:.1f}M", ours / alone)
        single, spread = script("jax_gpomdp.py", hidden, 1), script("jax_gpomdp.py", hidden, os.cpu_count())
        for label, peer in (
            ("jit, scan, traces", single["by_traces"][0]),
            ("jit, scan, blocks", single["by_blocks"][0]),
            ("pmap over the cores, best form", max(spread.values())[0]),
        ):
            report(f"  JAX: {label}", "", f"{peer / 1e6:.1f}M", ours / peer)
