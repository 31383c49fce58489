"""How a result shows itself: as text in a shell, and as HTML in a notebook."""

from abc import ABC, abstractmethod
from html import escape

import pandas as pd


class Displayed(ABC):
    @abstractmethod
    def _summary(self) -> tuple[list[str], pd.DataFrame]:
        """Some sentences, and the table that matters most."""

    def __repr__(self) -> str:
        sentences, table = self._summary()
        return "\n".join([*sentences, table.round(3).to_string(max_rows=30)] if len(table) else sentences)

    def _repr_html_(self) -> str:
        sentences, table = self._summary()
        paragraphs = "".join(f"<p>{escape(sentence)}</p>" for sentence in sentences)
        return paragraphs + (table.round(3).to_html(max_rows=30, na_rep="", border=0) if len(table) else "")
