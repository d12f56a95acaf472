"""Simulation plus linear TD(λ) on the mountain car with 10 tilings of 10 × 10, against JAX."""

from functools import partial

from harness import report, script, timed

import upslope as up

STEPS = 4e6


def with_the_motion(car):
    return 2 if car.velocity >= 0 else 0


def main():
    world = up.prepare("mountain-car")
    for lam in (0.9, 0.0):
        learn = partial(up.td, world, with_the_motion, up.Tiles(10, 10), lam=lam, step_size=0.005, steps=STEPS)
        (seconds, result), peer = timed(learn), script("jax_td.py", lam, STEPS)
        rate = STEPS / seconds
        report(
            f"mountain-car, TD({lam:g}), against a jitted JAX scan; v is the start's value",
            f"{rate / 1e6:.1f}M steps/s, v {result.value((-0.5, 0.0)):.1f}",
            f"{peer['rate'] / 1e6:.1f}M, v {peer['value']:.1f}",
            rate / peer["rate"],
        )
