"""The paper's algorithms and the adaptive loop, the budget that they spend, and their driver."""
