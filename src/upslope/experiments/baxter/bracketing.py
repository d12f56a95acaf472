"""Bracketing the maximum along a line by the signs of gradients, and by comparing noisy rewards."""

from functools import partial
from typing import Any

import numpy as np

import upslope as up
from upslope.experiments.baxter.measuring import exact_reward, seeds_from
from upslope.experiments.finding import Check, Finding
from upslope.report.style import BLUE, GREEN, INK, ORANGE, VERMILION, plain_log_ticks

# On the three-state chain, η has a maximum along this line, which trades state 1's choice against state 2's.
ORIGIN, DIRECTION = np.array([9.0, -14.0]), np.array([-1.0, 1.0]) / np.sqrt(2)
STEPS = np.append(0, 2.0 ** np.arange(-4, 6))
BETA, RUN_LENGTH, TRIALS = 0.8, 1 << 15, 100
METHODS = {
    "gradients": (BLUE, "gradients"),
    "rewards": (VERMILION, "rewards"),
    "common_rewards": (ORANGE, "rewards, on common\nrandom numbers"),
}


def _independent(figures: np.ndarray) -> np.ndarray:
    """The runs of a row share a seed. Shifting each column by its own amount gives rows whose runs do not."""
    return np.column_stack([np.roll(column, shift) for shift, column in enumerate(figures.T)])


def _rising(rewards: np.ndarray, slopes: np.ndarray, later: np.ndarray, earlier: np.ndarray) -> dict[str, np.ndarray]:
    """Whether each method, in each trial, finds η still rising at the later steps."""
    apart = _independent(rewards)
    return {
        "gradients": _independent(slopes)[:, later] > 0,
        "rewards": apart[:, later] >= apart[:, earlier],
        "common_rewards": rewards[:, later] >= rewards[:, earlier],
    }


def _share_bracketed(rising: np.ndarray, width: int, peak: float) -> float:
    """A search doubles its step until η seems to fall. Its bracket is then the last `width` intervals."""
    ends = 1 + np.argmin(rising, axis=1)
    holds_peak = (STEPS[np.maximum(ends - width, 0)] < peak) & (peak < STEPS[ends])
    return float(np.mean(holds_peak & ~rising.all(axis=1)))


def run(seed: int) -> Finding:
    chain = up.prepare("three-state")
    start = up.make_policy(chain, "classic", parameters=ORIGIN)

    def moved(step: float) -> up.Policy:
        return start.with_parameters(ORIGIN + step * DIRECTION)

    line = np.linspace(0, STEPS[-1], 129)
    exact = np.array([exact_reward(chain, moved(step)) for step in line])
    peak = float(line[exact.argmax()])

    # Every method reads the same runs, so each has the same budget.
    runs = [
        [up.gpomdp(chain, moved(step), beta=BETA, steps=RUN_LENGTH, lanes=16, seed=trial) for step in STEPS]
        for trial in seeds_from(seed, TRIALS)
    ]
    rewards = np.array([[one.reward for one in trial] for trial in runs])
    slopes = np.array([[one.gradient @ DIRECTION for one in trial] for trial in runs])
    later = np.arange(1, len(STEPS))
    uphill = later[STEPS[later] < peak]
    wrong = {name: 1 - rising.mean(axis=0) for name, rising in _rising(rewards, slopes, uphill, 0 * uphill).items()}
    bracketed = {
        name: _share_bracketed(rising, 1 if name == "gradients" else 2, peak)
        for name, rising in _rising(rewards, slopes, later, later - 1).items()
    }
    search = up.gsearch(chain, start, DIRECTION, beta=BETA, step=STEPS[1], steps=RUN_LENGTH, seed=seed)
    reached = exact_reward(chain, moved(search.step))
    share = (reached - exact[0]) / (exact.max() - exact[0])
    checks = [
        Check(
            "As two points draw together, comparing their rewards is a coin toss: it errs in 30% to 70% of trials.",
            0.3 < wrong["rewards"][0] < 0.7,
            f"{wrong['rewards'][0]:.0%} at a distance of {STEPS[1]:g}, and {wrong['rewards'][-1]:.0%} at "
            f"{STEPS[uphill[-1]]:g}",
        ),
        Check(
            "The gradient's sign errs in under 5% of trials at every distance.",
            wrong["gradients"].max() < 0.05,
            f"at most {wrong['gradients'].max():.0%}",
        ),
        Check(
            "Doubling a short step brackets the maximum in over 90% of trials by gradients, and under 30% by rewards.",
            bracketed["gradients"] > 0.9 and bracketed["rewards"] < 0.3,
            "{gradients:.0%} and {rewards:.0%}; by rewards on common numbers, {common_rewards:.0%}".format(**bracketed),
        ),
        Check(
            "GSEARCH wins over 90% of the gain that the line offers.",
            search.bracketed and share > 0.9,
            f"{share:.1%}, at step {search.step:.1f}; the maximum is at {peak:.1f}",
        ),
    ]
    data = {
        "line": {"steps": line, "rewards": exact, "peak": peak},
        "first_trial": {"steps": STEPS, "rewards": _independent(rewards)[0], "slopes": _independent(slopes)[0]},
        "gsearch": {"step": search.step, "reward": reached},
        "distances": STEPS[uphill],
        "wrong": wrong,
        "bracketed": bracketed,
    }
    return Finding(
        "Gradients bracket a maximum where independent noisy rewards cannot", checks, data, partial(_draw, data)
    )


def _draw(data: dict[str, Any], figure: Any) -> None:
    figure.set_size_inches(13, 4.6)
    hill, signs, brackets = figure.subplots(1, 3, width_ratios=(5, 4, 4))
    line, trial = data["line"], data["first_trial"]
    hill.plot(line["steps"], line["rewards"], color=INK, linewidth=1.2, label="exact η")
    hill.plot(trial["steps"], trial["rewards"], "o", color=VERMILION, markersize=4, label="estimated reward")
    reach = np.array([[-1.2], [1.2]])
    heights = np.interp(trial["steps"], line["steps"], line["rewards"]) + reach * trial["slopes"]
    hill.plot(trial["steps"] + reach, heights, color=BLUE, linewidth=2.5)[0].set_label("estimated slope")
    hill.plot(*data["gsearch"].values(), "*", color=GREEN, markersize=15, label="where GSEARCH ends")
    hill.set(title=f"One trial: runs of {RUN_LENGTH:,} steps", xlabel="step along the line", ylabel="average reward η")
    hill.legend(loc="lower left")

    for name, (colour, label) in METHODS.items():
        signs.semilogx(data["distances"], 100 * data["wrong"][name], "o-", color=colour, markersize=4, label=label)
        brackets.bar_label(brackets.bar(label, 100 * data["bracketed"][name], 0.6, color=colour), fmt="%.0f%%")
    signs.axhline(50, color=INK, linestyle="--", linewidth=1, label="a coin toss")
    signs.set(title="Which way is up?", xlabel="distance ‖θ₂ − θ₁‖", ylabel=f"wrong answers, % of {TRIALS} trials")
    signs.set_ylim(-3, 80)
    plain_log_ticks(signs.xaxis)
    signs.legend(ncols=2, loc="upper center")
    brackets.set(title=f"Doubling the step from {STEPS[1]:g}", ylabel="brackets that hold the maximum, %")
    brackets.grid(axis="x", visible=False)
