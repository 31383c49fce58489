import numpy as np
import pandas as pd

from windexp.data.tables import Tables, value_columns


def published_later(tables, schema, issue_time):
    return (
        tables.observations.time + pd.Timedelta(hours=schema.observation_delay_hours) > issue_time,
        tables.forecasts.init_time + pd.Timedelta(hours=schema.delay_hours) > issue_time,
    )


def tampered(tables, masks, seed):
    """The masked rows of the observations and forecasts, with other values, some blanked and some dropped."""
    random, changed = np.random.default_rng(seed), []
    for table, mask in zip((tables.observations, tables.forecasts), masks, strict=True):
        assert mask.any()
        table, columns = table.copy(), value_columns(table)
        values = random.uniform(0, 40, (mask.sum(), len(columns)))
        table.loc[mask, columns] = np.where(values < 4, np.nan, values)
        changed.append(table[~mask | (random.random(len(table)) < 0.8)])
    return Tables(*changed, tables.stations)
