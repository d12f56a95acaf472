"""Direct gradient ascent, after Baxter, Bartlett and Weaver."""

EXPERIMENTS = {
    "greedy-step": "A greedy step degrades a policy, while gradient ascent improves it",
    "gradient-error": "GPOMDP's error against the run length T, for several β",
    "mixing-time": "Bias, and the run length needed, against β and the mixing time",
    "bracketing": "Bracketing a maximum by gradients, and by noisy rewards",
    "call-admission": "CONJPOMDP learns which calls to turn away",
    "puck-flat": "A network learns to steer a puck to its target",
    "puck-mountain": "A network learns to swing a weak puck out of a valley",
}
