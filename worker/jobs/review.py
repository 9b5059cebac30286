"""`review.json`: which revision of a result is current, and who corrected or accepted what."""

from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from model.results.decision import ReviewStatus
from worker.jobs.record import now

Action = Literal["correct", "undo", "decide"]


class ReviewConflict(Exception):
    """Another reader has saved since this one looked."""


class NoSuchRevision(LookupError):
    pass


class Entry(BaseModel):
    """One change, with the revision, status and note that it left."""

    action: Action
    reader: str | None = Field(description="Null if that request named nobody.")
    time: datetime = Field(default_factory=now)
    revision: int
    status: ReviewStatus
    note: str | None


class Review(BaseModel):
    """A job that has no such file has the default one."""

    model_config = ConfigDict(frozen=True)

    format: Literal[1] = 1
    version: int = Field(0, description="It rises with each change. Send it with yours.")
    revision: int = Field(0, description="The current one; 0 is the model's own result.")
    status: ReviewStatus = "open"
    reader: str | None = Field(None, description="The last one who was named.")
    note: str | None = None
    history: list[Entry] = Field([], description="Oldest first.")

    @property
    def last_revision(self) -> int:
        return max((entry.revision for entry in self.history), default=0)

    @property
    def based_on(self) -> int:
        """The revision that was current when the current one was made."""
        revisions = [0, *(entry.revision for entry in self.history)]
        return revisions[max(revisions.index(self.revision) - 1, 0)]

    def known(self, revision: int | None) -> int:
        """The current revision, unless another is given."""
        if revision is not None and revision > self.last_revision:
            raise NoSuchRevision(revision)
        return self.revision if revision is None else revision

    def after(
        self,
        action: Action,
        *,
        revision: int | None = None,
        status: ReviewStatus | None = None,
        reader: str | None = None,
        note: str | None = None,
    ) -> Self:
        """What is not given stays, but a decision holds only for the revision that it was on."""
        revision = self.revision if revision is None else revision
        entry = Entry(
            action=action,
            reader=reader or None,
            revision=revision,
            status=status or (self.status if revision == self.revision else "open"),
            note=self.note if note is None else note or None,
        )
        return self.model_copy(
            update=entry.model_dump(include={"revision", "status", "note"})
            | {
                "version": self.version + 1,
                "reader": entry.reader or self.reader,
                "history": [*self.history, entry],
            }
        )
