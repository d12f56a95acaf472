"""Tables of transitions, as people and spreadsheets save them."""
