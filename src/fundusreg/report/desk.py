"""What the review page can ask for, apart from how the request arrives."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import lru_cache, partial
from secrets import token_hex
from threading import Lock
from typing import Any, NamedTuple
from urllib.parse import urlencode

from fundusreg.arrays import Array
from fundusreg.errors import InputError
from fundusreg.registration.result import Registration
from fundusreg.report import scene
from fundusreg.report.bench import Bench, residuals
from fundusreg.report.decisions import CORRECTED, Choice, clicked_landmarks, decide, standing
from fundusreg.report.folder import fingerprint, load_result, read_summary
from fundusreg.report.study import TABLE, Study

_OPEN_PAIRS = 3  # the one in view, the next one and the last one
_KEPT_VIEWS = 64
_TABLE_WAIT_S = 0.1


class _Shown(NamedTuple):
    key: str
    name: str
    result: Registration
    landmarks: Array | None


class Desk:
    """A study under review. Its methods may be called from several threads."""

    def __init__(self, study: Study, token: str) -> None:
        self.study, self.token = study, token
        self._open: Callable[[str, str], Bench] = lru_cache(_OPEN_PAIRS)(
            lambda key, _images: Bench(study.folder(key))
        )
        # Each result on the page has a name, so that what is saved is what was shown.
        # Fits are kept apart, since one drag makes many.
        self._stored, self._fits = (
            deque[_Shown](maxlen=_KEPT_VIEWS),
            deque[_Shown](maxlen=_KEPT_VIEWS),
        )
        self._deciding, self._listing = Lock(), Lock()
        self._unlisted = set(study.decided())  # A kill may have kept some out of the table.
        self._writer = ThreadPoolExecutor(1)
        self._table: Future[str] = self._writer.submit(self._update_tables)

    def close(self) -> str:
        """Finish writing the table, and return what went wrong with that, if anything."""
        with self._writer:
            return self._writer.submit(self._update_tables).result()

    def _bench(self, key: str) -> Bench:
        return self._open(key, read_summary(self.study.folder(key)).images)

    def pair(self, key: str) -> dict[str, Any]:
        """A pair's row, its automatic and corrected results with their pictures, and landmarks."""
        folder = self.study.folder(key)
        pair: dict[str, Any] = {"fingerprint": fingerprint(folder), "row": self.study.row(key)}
        result, (decision, stale) = load_result(folder), standing(folder)
        try:
            bench = self._bench(key)
        except InputError as error:
            return pair | {"problem": str(error), "automatic": scene.view(result, ())}
        pair["automatic"] = self._view(key, result)
        if decision and decision.correction and not stale:
            pair["corrected"] = self._view(key, load_result(folder / CORRECTED))
        pair["images"] = {"layers": bench.unaligned(partial(self._address, key, ""))}
        return pair | {"landmarks": clicked_landmarks(folder)}

    def _view(self, key: str, result: Registration, landmarks: Array | None = None) -> Any:
        name = token_hex(8)
        (self._stored if landmarks is None else self._fits).append(
            _Shown(key, name, result, landmarks)
        )
        return self._bench(key).view(result, partial(self._address, key, name)) | {"name": name}

    def _address(self, key: str, view: str, side: int, aligned: bool) -> str:
        query = {"token": self.token, "key": key, "side": side, "view": view if aligned else ""}
        return f"/api/patch?{urlencode(query)}"

    def _shown(self, key: str, view: str) -> _Shown:
        for shown in (*self._stored.copy(), *self._fits.copy()):
            if (shown.key, shown.name) == (key, view):
                return shown
        raise InputError("This page is out of date. Load it again.")

    def patch(self, key: str, side: int, view: str, box: list[int]) -> Array:
        """Part of an image at full resolution, aligned as in `view` if one is named."""
        return self._bench(key).patch(side, box, self._shown(key, view).result if view else None)

    def fit(self, key: str, landmarks: Array, *, refine: bool) -> dict[str, Any]:
        """The view of a correction from (N, 4) landmarks. Nothing is saved yet."""
        bench = self._bench(key)
        result = bench.refine(landmarks) if refine else bench.fit(landmarks)
        if result.estimate is None:
            raise InputError(result.reason)
        return self._view(key, result, landmarks) | {"residuals": residuals(result, landmarks)}

    def decide(self, key: str, seen: str, choice: Choice, note: str, view: str) -> dict[str, Any]:
        """Save a decision on the result whose fingerprint was `seen`, and return its new row."""
        folder = self.study.folder(key)
        with self._deciding:
            if seen != fingerprint(folder):
                raise InputError("This pair was registered again meanwhile. Look at it once more.")
            points: list[list[float]] = []
            if choice == Choice.CORRECTED:
                *_, result, landmarks = self._shown(key, view)
                points = clicked_landmarks(folder) if landmarks is None else landmarks.tolist()
                if not points:
                    raise InputError("A correction needs landmarks.")
                self._bench(key).write_correction(result)
            decide(folder, choice, note=note, landmarks=points)
            with self._listing:
                self._unlisted.add(key)
            earlier, self._table = self._table, self._writer.submit(self._update_tables)
            # The decision is safe by now, so a long table is not waited for.
            latest = self._table if wait([self._table], _TABLE_WAIT_S).done else earlier
        return {"row": self.study.row(key), "warning": latest.result() if latest.done() else ""}

    def _update_tables(self) -> str:
        with self._listing:
            keys, self._unlisted = self._unlisted, set()
        try:
            self.study.update_tables(keys)
        except (InputError, OSError) as error:
            with self._listing:
                self._unlisted |= keys
            return f"The decisions are saved, but {TABLE} is behind. Is it open elsewhere? {error}"
        return ""
