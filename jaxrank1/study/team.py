"""The processes that share a study. They speak only through `jax.distributed`'s coordinator."""

import contextlib
import itertools
import json
import time
from collections.abc import Iterator
from typing import Any

_POLL_SECONDS = 0.05
_runs = itertools.count()


class Team:
    """One process's view of a run. By default it is alone, and uses no network."""

    def __init__(self, number: int = 0, count: int = 1, client: Any = None) -> None:
        self.number, self.count, self._client = number, count, client
        self._prefix = f"jaxrank1/{next(_runs)}" if client else ""

    @property
    def leads(self) -> bool:
        return self.number == 0

    def announce(self, topic: str, value: Any) -> Any:
        """The first process's `value`, in every process, as JSON brings it."""
        if not self._client:
            return value
        if self.leads:
            self._post(topic, value)
        return self._wait_for(topic, 1)[0]

    def finish(self) -> None:
        """Wait for the others, however long they take. JAX's own wait at exit has a limit."""
        if self._client:
            self._post("finished", True)
            if self.leads:
                self._wait_for("finished", self.count)
            self.announce("over", True)

    def check(self) -> None:
        """Raise if another process has given up."""
        if self._client and (failures := self._posts("failed")):
            raise ValueError(failures[0])

    @contextlib.contextmanager
    def failing_together(self) -> Iterator[None]:
        """Tell the others of an error or Ctrl-C, so that they stop after their present part."""
        try:
            yield
        except BaseException as error:
            if self._client and not self._posts("failed"):
                cause = "it was interrupted" if isinstance(error, KeyboardInterrupt) else error
                self._post("failed", f"Process {self.number} stopped: {cause}")
            raise

    def _post(self, topic: str, value: Any) -> None:
        self._client.key_value_set(f"{self._prefix}/{topic}/{self.number}", json.dumps(value))

    def _posts(self, topic: str) -> list[Any]:
        pairs = self._client.key_value_dir_get(f"{self._prefix}/{topic}")
        return [json.loads(value) for _, value in pairs]

    def _wait_for(self, topic: str, count: int) -> list[Any]:
        while len(posts := self._posts(topic)) < count:
            self.check()
            time.sleep(_POLL_SECONDS * (1 + self.count / 16))
        return posts
