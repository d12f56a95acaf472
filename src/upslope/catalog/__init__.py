"""Built-in problems, written through the public contract."""

# name: (module, class, summary). Listing them imports none.
BUILT_IN = {
    "three-state": ("three_state", "ThreeState", "Baxter's three-state chain, seen through two features"),
    "call-admission": ("call_admission", "CallAdmission", "which of three types of call to admit to ten lines"),
    "puck-flat": ("puck", "PuckFlat", "steer a puck to moving targets with four thrusts"),
    "puck-mountain": ("puck", "PuckMountain", "swing a weak puck out of a valley onto a plateau"),
    "lost-sales": ("lost_sales", "LostSales", "reorder stock under a lead time, losing unmet demand"),
    "tandem-queue": ("tandem_queue", "TandemQueue", "when to speed up the first of two queues in a row"),
    "hill-car": ("hill_car", "HillCar", "back a weak car up one slope to climb the other"),
    "mountain-car": ("mountain_car", "MountainCar", "the same task with the dynamics of Gymnasium's MountainCar-v0"),
    "cartpole": ("cartpole", "CartPole", "balance a pole for 500 steps, as in Gymnasium's CartPole-v1"),
}
