"""Keeping a form's draft through a reload, which begins a new browser session.

The draft stays in memory under a random key, which only its tab knows. The new session takes a copy under
a key of its own, so a duplicated tab goes its own way.
"""

from threading import RLock, Timer
from weakref import WeakValueDictionary

from milcore.ui.internals.reloads import carry
from milcore.ui.studies.draft import Draft, open_draft

HELD_SECONDS, MOST_HELD = 3600, 10

_drafts: WeakValueDictionary[str, Draft] = WeakValueDictionary()
"""By key, for as long as a session or a timer refers to them."""
_timers: dict[str, Timer] = {}
"""By key, the least recently used first."""
_lock = RLock()


def kept_draft(name: str) -> Draft:
    """Open the draft of the form that is about to be drawn."""
    draft = open_draft(name)
    if earlier_key := carry(name, draft.key):
        resume(draft, earlier_key)
    hold(draft)
    return draft


def resume(draft: Draft, earlier_key: str) -> None:
    if earlier := _drafts.get(earlier_key):
        draft.fill_from(earlier)
        _release(earlier)


def hold(draft: Draft) -> None:
    """Let the draft outlive its session for a while. An empty one does not push another out."""
    with _lock:
        _drafts[draft.key] = draft
        _release(draft)
        if draft.answers:
            timer = _timers[draft.key] = Timer(HELD_SECONDS, _release, [draft])
            timer.daemon = True
            timer.start()
        if len(_timers) > MOST_HELD:
            _timers.pop(next(iter(_timers))).cancel()


def _release(draft: Draft) -> None:
    with _lock:
        if timer := _timers.pop(draft.key, None):
            timer.cancel()
