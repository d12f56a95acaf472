"""The one driver of all learners: budgets, stopping, the best policy and Ctrl-C."""
