"""The review database's tables, as the steps that build them.

Step n takes a database from version n − 1 to version n. To change the schema, append a step; never edit one.
"""

Migration = tuple[str, ...]


def _append_only(*tables: str, kept_if: str = "1") -> Migration:
    return tuple(
        f"CREATE TRIGGER {table}_no_{verb.lower()} BEFORE {verb} ON {table} WHEN {kept_if} "
        f"BEGIN SELECT RAISE(ABORT, 'rows of {table} are never changed'); END"
        for table in tables
        for verb in ("UPDATE", "DELETE")
    )


_CASE_REVIEWS = (
    """CREATE TABLE review_changes (
        id INTEGER PRIMARY KEY,
        study TEXT NOT NULL,
        bag TEXT NOT NULL,
        field TEXT NOT NULL CHECK (field IN ('verdict', 'note', 'flag')),
        value TEXT NOT NULL,  -- empty when withdrawn
        image INTEGER,        -- for a flag: the image's place in its bag, from 0
        method TEXT,          -- for a verdict: what was on screen
        risk REAL,
        author TEXT NOT NULL,
        at TEXT NOT NULL
    )""",
    "CREATE INDEX review_changes_by_case ON review_changes (study, bag)",
    *_append_only("review_changes"),
)

_READER_STUDIES = (
    """CREATE TABLE reader_studies (
        id TEXT PRIMARY KEY,
        study TEXT NOT NULL,
        protocol TEXT NOT NULL,  -- JSON
        created TEXT NOT NULL,
        closed TEXT
    )""",
    """CREATE TABLE reader_study_cases (
        reader_study TEXT NOT NULL REFERENCES reader_studies,
        bag TEXT NOT NULL,
        center TEXT NOT NULL,
        label INTEGER NOT NULL,
        risk REAL NOT NULL,
        threshold REAL NOT NULL,
        PRIMARY KEY (reader_study, bag)
    )""",
    """CREATE TABLE readers (
        id INTEGER PRIMARY KEY,
        reader_study TEXT NOT NULL REFERENCES reader_studies,
        name TEXT NOT NULL,
        link_key TEXT NOT NULL UNIQUE
    )""",
    """CREATE TABLE assignments (
        id INTEGER PRIMARY KEY,
        reader INTEGER NOT NULL REFERENCES readers,
        position INTEGER NOT NULL,  -- from 1
        bag TEXT NOT NULL,
        image_seed INTEGER NOT NULL,
        UNIQUE (reader, position),
        UNIQUE (reader, bag)
    )""",
    """CREATE TABLE answers (
        assignment INTEGER NOT NULL REFERENCES assignments,
        stage TEXT NOT NULL CHECK (stage IN ('unaided', 'aided')),
        diagnosis INTEGER NOT NULL CHECK (diagnosis IN (0, 1)),
        confidence INTEGER NOT NULL CHECK (confidence BETWEEN 1 AND 5),
        seconds REAL,
        showings INTEGER NOT NULL,
        at TEXT NOT NULL,
        PRIMARY KEY (assignment, stage)
    )""",
    """CREATE TABLE clock (
        id INTEGER PRIMARY KEY,
        assignment INTEGER NOT NULL REFERENCES assignments,
        stage TEXT NOT NULL,
        action TEXT NOT NULL CHECK (action IN ('shown', 'paused')),
        at TEXT NOT NULL
    )""",
    "CREATE INDEX clock_by_step ON clock (assignment, stage)",
    """CREATE TABLE reader_study_events (
        id INTEGER PRIMARY KEY,
        reader_study TEXT NOT NULL REFERENCES reader_studies,
        kind TEXT NOT NULL CHECK (kind IN ('change', 'problem')),
        text TEXT NOT NULL,
        at TEXT NOT NULL
    )""",
    *_append_only("reader_study_cases", "assignments", "answers", "clock", "reader_study_events"),
)

# A verdict or a note used to overwrite the one before it, whoever had written that and about whatever call.
# That stays so, except that a note by another author now stands beside the first.
_JUDGED_CALLS = (
    "ALTER TABLE review_changes ADD COLUMN key TEXT /* the same in every database that holds this change */",
    "ALTER TABLE review_changes ADD COLUMN replaces TEXT /* the key of the change that it overwrites */",
    "ALTER TABLE review_changes ADD COLUMN build TEXT",
    "ALTER TABLE review_changes ADD COLUMN validation TEXT",
    "ALTER TABLE review_changes ADD COLUMN threshold REAL",
    "ALTER TABLE review_changes ADD COLUMN left_out TEXT /* a JSON list of unticked images */",
    "DROP TRIGGER review_changes_no_update",
    "DROP TRIGGER review_changes_no_delete",
    "UPDATE review_changes SET key = id || '@' || at",
    """UPDATE review_changes AS later SET replaces = (
        SELECT key FROM review_changes AS earlier
        WHERE (earlier.study, earlier.bag, earlier.field) = (later.study, later.bag, later.field)
            AND earlier.id < later.id
            AND (later.field = 'verdict' OR later.value = '' OR earlier.author = later.author)
        ORDER BY earlier.id DESC LIMIT 1
    ) WHERE field != 'flag'""",
    *_append_only("review_changes"),
)

_TIDYING = (
    "ALTER TABLE reader_studies ADD COLUMN archived TEXT",
    "ALTER TABLE readers ADD COLUMN removed TEXT",
    "ALTER TABLE answers ADD COLUMN risk_alone INTEGER NOT NULL DEFAULT 0 /* without the images' values */",
)

_REVISING = (
    """CREATE TABLE corrections (
        id INTEGER PRIMARY KEY,
        key TEXT NOT NULL,    -- the same in every database that holds this change
        study TEXT NOT NULL,
        bag TEXT NOT NULL,
        action TEXT NOT NULL CHECK (action IN ('relabel', 'leave-out', 'undo')),
        label TEXT NOT NULL,  -- the outcome's name
        reason TEXT NOT NULL,
        author TEXT NOT NULL,
        at TEXT NOT NULL
    )""",
    "CREATE INDEX corrections_by_case ON corrections (study, bag)",
    """CREATE TABLE outlines (
        id INTEGER PRIMARY KEY,
        key TEXT NOT NULL,
        picture TEXT NOT NULL,  -- the frame's fingerprint
        outline TEXT NOT NULL,  -- as in a region cell; empty when deleted
        at TEXT NOT NULL
    )""",
    "CREATE INDEX outlines_by_picture ON outlines (picture)",
    *_append_only("corrections", "outlines"),
)

_SIGNED = "author TEXT NOT NULL, at TEXT NOT NULL"
_OF_ENTRY = "REFERENCES register_entries ON DELETE CASCADE"
_STILL_THERE = "EXISTS (SELECT 1 FROM register_entries WHERE id = OLD.entry)"
_REGISTER = (
    f"""CREATE TABLE register_entries (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        register TEXT NOT NULL,  -- a study's id, after 'simulated:' for its simulated year
        code TEXT NOT NULL,
        code_key TEXT NOT NULL,  -- the same however the code is typed
        patient TEXT NOT NULL,
        date TEXT NOT NULL,
        center TEXT NOT NULL,
        call TEXT NOT NULL,
        blinding TEXT NOT NULL,
        method TEXT NOT NULL,
        zone TEXT NOT NULL,
        build TEXT NOT NULL,
        recalibration TEXT NOT NULL,
        images INTEGER NOT NULL,
        unfamiliar INTEGER NOT NULL,
        simulated INTEGER NOT NULL,
        {_SIGNED},
        columns TEXT NOT NULL,  -- JSON, as are the rest
        risks TEXT NOT NULL,
        thresholds TEXT NOT NULL,
        warnings TEXT NOT NULL
    )""",
    "CREATE INDEX register_entries_by_date ON register_entries (register, date, id, code_key, simulated)",
    f"""CREATE TABLE register_pictures (
        entry INTEGER PRIMARY KEY {_OF_ENTRY}, digests TEXT NOT NULL, fingerprints TEXT NOT NULL
    )""",
    "CREATE INDEX register_pictures_by_digests ON register_pictures (digests)",
    f"""CREATE TABLE register_outcomes (
        id INTEGER PRIMARY KEY,
        entry INTEGER NOT NULL {_OF_ENTRY},
        outcome TEXT NOT NULL,  -- a class's name; empty when taken back
        reason TEXT NOT NULL,
        {_SIGNED}
    )""",
    "CREATE INDEX register_outcomes_by_entry ON register_outcomes (entry, id, outcome)",
    f"""CREATE TABLE register_withdrawals (
        id INTEGER PRIMARY KEY,
        entry INTEGER NOT NULL UNIQUE {_OF_ENTRY},
        reason TEXT NOT NULL,
        successor INTEGER,  -- the entry that supersedes it
        {_SIGNED}
    )""",
    f"""CREATE TABLE register_blindings (
        id INTEGER PRIMARY KEY, register TEXT NOT NULL, blinding TEXT NOT NULL, {_SIGNED}
    )""",
    """CREATE VIEW register_states AS SELECT
        kept.*,
        coalesce((SELECT outcome FROM register_outcomes WHERE entry = kept.id ORDER BY id DESC), '')
            AS outcome,
        coalesce(gone.reason, '') AS withdrawn,
        gone.successor
    FROM register_entries AS kept LEFT JOIN register_withdrawals AS gone ON gone.entry = kept.id""",
    *_append_only("register_blindings"),
    *_append_only("register_entries", kept_if="OLD.register NOT LIKE 'simulated:%'"),
    *_append_only("register_pictures", "register_outcomes", "register_withdrawals", kept_if=_STILL_THERE),
)

_VIEWS = (
    "ALTER TABLE review_changes ADD COLUMN view TEXT /* of more than two classes: its two sides, in JSON */",
)

# An entry's number is given out again once an older database is restored, so it cannot name a file.
_IMAGE_KEYS = ("ALTER TABLE register_entries ADD COLUMN key TEXT /* names the file of its images */",)

MIGRATIONS: tuple[Migration, ...] = (
    _CASE_REVIEWS,
    _READER_STUDIES,
    _JUDGED_CALLS,
    _TIDYING,
    _REVISING,
    _REGISTER,
    _VIEWS,
    _IMAGE_KEYS,
)
