"""Patient requests: within a provider's rate limits, retried with back-off, and parsed before they count."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

import requests
from pydantic import BaseModel, ConfigDict, Field

from windexp.errors import WindexpError
from windexp.progress import progress

log = logging.getLogger(__name__)


class RetryPolicy(BaseModel):
    model_config = ConfigDict(extra="forbid")

    retries: int = Field(5, ge=0, le=12)
    backoff_seconds: float = Field(2, ge=0)
    timeout_seconds: float = Field(120, gt=0)


class Refused(WindexpError):
    """The provider understood the request and will not serve it, so asking again is of no use."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class DailyLimit(WindexpError):
    """No further request is of use today."""


class Client:
    """Messages name the provider and its host, never an address, which may hold a key."""

    def __init__(
        self, provider: str, retry_policy: RetryPolicy, limits: Sequence[tuple[float, float]] = (), secret: str = ""
    ) -> None:
        """Each limit is a number of seconds and the cost that may be spent within them."""
        self.provider, self.retry_policy, self.limits, self.secret = provider, retry_policy, limits, secret
        self.session, self.spent = requests.Session(), list[tuple[float, float]]()

    def get[Parsed](
        self,
        url: str,
        parse: Callable[[requests.Response], Parsed],
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        cost: float = 1,
    ) -> Parsed:
        """An answer on which `parse` fails is taken to be broken, and is asked for again."""
        for attempt in range(self.retry_policy.retries + 1):
            self._keep_within_limits(cost)
            wait = self.retry_policy.backoff_seconds * 2**attempt
            try:
                response = self.session.get(
                    url, params=params, headers=headers, timeout=self.retry_policy.timeout_seconds
                )
                if response.ok:
                    try:
                        return parse(response)
                    except WindexpError as error:
                        raise ValueError from error
                trouble = f"HTTP {response.status_code}: {self._reason(response)}"
                if response.status_code == 429:
                    wait = max(wait, self._seconds_until_allowed(response))
                elif response.status_code < 500:
                    raise Refused(
                        f"{self.provider} refused the request ({trouble}). Check the site's settings.",
                        response.status_code,
                    )
            except requests.RequestException as error:
                trouble = type(error).__name__
            except ValueError, KeyError, TypeError, EOFError, OSError:
                trouble = "an answer that is cut short or malformed"
            if attempt < self.retry_policy.retries:
                log.info(f"{self.provider}: {trouble}. Trying again in {wait:.0f} s.")
                time.sleep(wait)
        raise WindexpError(
            f"{self.provider} at {urlsplit(url).hostname} keeps failing ({trouble}). "
            "Repeat the command later: it goes on from what has been downloaded."
        )

    def _reason(self, response: requests.Response) -> str:
        try:
            reason = str(response.json()["reason"])
        except ValueError, KeyError, TypeError:
            reason = response.text.strip().partition("\n")[0]
        return (reason.replace(self.secret, "***") if self.secret else reason)[:200]

    def _seconds_until_allowed(self, response: requests.Response) -> float:
        """Open-Meteo's counters reset on the clock's minute, hour and day."""
        reason = self._reason(response).lower()
        if "daily" in reason or "day limit" in reason:
            raise DailyLimit(
                f"{self.provider}'s daily limit is reached. Repeat the command tomorrow: it goes on from what "
                "has been downloaded."
            )
        if (stated := response.headers.get("Retry-After", "")).isdigit():
            return min(int(stated), 3600)
        period = 60 if "minute" in reason else 3600 if "hour" in reason else 0
        return period and period - time.time() % period + 1

    def _keep_within_limits(self, cost: float) -> None:
        now = start = time.monotonic()
        for seconds, allowance in self.limits:
            total = cost
            for when, earlier in reversed(self.spent):
                if (total := total + earlier) > allowance:
                    start = max(start, when + seconds)
                    break
        if start > now:
            progress(f"Waiting {start - now:.0f} s to stay within {self.provider}'s limits")
            time.sleep(start - now)
        self.spent.append((max(start, time.monotonic()), cost))
