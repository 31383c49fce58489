"""Training in another process, which needs only the store: it reads the snapshot from there."""

from dataclasses import dataclass
from typing import ClassVar

from windexp.errors import WindexpError
from windexp.protocol.records import SiteRecords
from windexp.protocol.site import SiteSettings
from windexp.selection.jobs import Job
from windexp.study.preparation import StudyData, on_snapshot
from windexp.study.train import Outcome, try_to_train
from windexp.tracking.store import Store, store_errors


@dataclass(frozen=True)
class Worker:
    """Small enough to be sent to any process. Each one builds the study's data once, for all its jobs."""

    name: str
    site: SiteSettings
    uri: str
    split_number: int
    rerun: bool

    _last_used: ClassVar[list[tuple[Worker, StudyData]]] = []

    @classmethod
    def of(cls, study: StudyData, rerun: bool) -> Worker:
        worker = cls(study.name, study.site, study.records.store.uri, study.pinned.number, rerun)
        cls._last_used[:] = [(worker, study)]
        return worker

    def train(self, job: Job) -> Outcome:
        try:
            with store_errors(self.uri):
                return try_to_train(self._study(), job, self.rerun)
        except WindexpError as error:
            return Outcome(job, None, f"{job.name} failed: {error}")

    def _study(self) -> StudyData:
        if not self._last_used or self._last_used[0][0] != self:
            records = SiteRecords(Store(self.uri), self.site.name)
            pinned = records.splits.all()[self.split_number - 1]
            self._last_used[:] = [(self, on_snapshot(self.name, self.site, records, pinned, None))]
        return self._last_used[0][1]
