"""Train, tune, select, evaluate and backtest, tracked in the store."""
