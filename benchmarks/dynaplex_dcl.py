"""DynaPlex's Deep Controlled Learning, tuned for speed, on lost sales with lead time 4. Time the whole process."""

import argparse
import tempfile

import numpy as np
from dynaplex import DCL, MLP, DiscreteDist, Shape
from dynaplex.modelling import FifoQueue, StateCategory
from dynaplex.models.lost_sales import BaseStockPolicy, LostSalesFeaturizer, LostSalesMDP, State

OPTIMUM = 4.7285  # cost a day


def train(mdp, seed, folder):
    shape = Shape(workers=1, slots=512)
    [agent] = DCL(
        mdp,
        BaseStockPolicy(mdp, 24),
        features=LostSalesFeaturizer,
        n=1000,
        m=50,
        h=10,
        network=MLP(hidden=[32, 32]),
        machine=None,
        gen0=shape,
        trained=shape,
        torch_threads=1,
        checks=False,
        train={"lr": 1e-2, "epochs": 80, "batch_size": 256, "val_fraction": 0},
        seed=seed,
        root=folder,
    ).run(generations=1)
    return agent


def state_of(stock):
    pipeline = FifoQueue()
    for order in stock[1:]:
        pipeline.push_back(order)
    return State(stock[0], pipeline, StateCategory.AWAIT_ACTION)


def exact_cost(mdp, agent):
    """DynaPlex's exact solver takes no networks, so the agent's orders are scored on upslope's copy of the problem."""
    import upslope as up

    shape = (mdp.max_system_inv + 1, *[mdp.num_actions] * (mdp.leadtime - 1))
    orders = agent([state_of(stock) for stock in np.ndindex(shape)], mdp=mdp).reshape(shape)
    return -up.evaluate("lost-sales", lambda shelf: orders[shelf.stock], exact=True).reward


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("--score", action="store_true", help="also print the policy's gap to the optimum")
    arguments = parser.parse_args()
    mdp = LostSalesMDP(4.0, 1.0, 4, DiscreteDist.poisson(5.0))
    # DCL resumes from whatever its folder holds, so each run gets an empty one.
    with tempfile.TemporaryDirectory() as folder:
        agent = train(mdp, arguments.seed, folder)
        if arguments.score:
            cost = exact_cost(mdp, agent)
            print(f"cost {cost:.4f} a day, gap {cost / OPTIMUM - 1:.2%}")


if __name__ == "__main__":
    main()
