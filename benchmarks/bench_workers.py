"""Two workers against one on an interpreted problem, and the bytes that an iteration moves."""

from harness import report

import upslope as up


def main():
    world = up.prepare("puck-mountain", compiled=False)
    for place, ray in (("processes", None), ("Ray", True)):
        for what, call in (
            ("train", lambda **options: up.train(world, steps=200_000, **options)),
            ("evaluate", lambda **options: up.evaluate(world, "uniform", steps=1 << 17, **options)),
        ):
            one, two = (call(threads=threads, ray=ray).seconds for threads in (1, 2))
            report(f"{what}, {place}", f"two workers {two:.2f} s", f"one {one:.2f} s", one / two)
    compiled = up.prepare("puck-mountain")
    for lanes in (512, 1024):
        short, long = (
            up.train(compiled, steps=count * 32 * lanes, lanes=lanes, batch=32 * lanes, ray=True, amend=False)
            for count in (64, 128)
        )
        moved = (long.settings["bytes_moved"] - short.settings["bytes_moved"]) / 64
        report(
            f"an iteration with {lanes} lanes on two workers",
            f"{moved:,.0f} bytes",
            f"{len(long.policy.parameters)} parameters",
        )
