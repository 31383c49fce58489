"""The names under which reports and stored results know particular methods."""

SELECTED, BLEND, CHAMPION = "selected", "blend", "champion"
RAW, CLIMATOLOGY, PERSISTENCE, LIGHTGBM = "raw", "climatology", "persistence", "lightgbm"
RESERVED = (SELECTED, BLEND, CHAMPION)
REFERENCES = (RAW, LIGHTGBM)  # every method is compared with these
