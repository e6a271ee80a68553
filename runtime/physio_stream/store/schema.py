"""The store's tables.

The view `estimates` gives the published messages. `pages` holds the epoch records, `profiles` each
wearer's saved profile, and `lessons` the baseline updates that came after that profile.

Under the view, a topic is a wearer and a kind, and a shape is the text that the messages of one
topic, run and day have in common. A row holds what is left of a message: its numbers, at four bits
a character. A shape without a `head` is for messages that are kept whole.

Other programs read the view with their own SQLite, so it uses nothing newer than 3.15.
"""

FILE_NAME = "estimates.sqlite"
FORMAT_VERSION = 4
WEARER_TABLES = ("pages", "profiles", "lessons")
DAY_S = 86_400
MOST_PARTS = 12
# What the hexadecimal digits of a row stand for. Each `%s` is the next part of its shape.
CODES = {
    "AA": "null",
    "A": ".",
    "B": "%s",
    "C": "%s0.",
    "D": ".0,9",  # between two seconds of SpO2
    "E": ",",
    "F": "%s1.0",
}
# A commit writes each page that it changes. Tables WITHOUT ROWID would overflow pages so small.
FILE_SETTINGS = "PRAGMA page_size = 512; PRAGMA auto_vacuum = INCREMENTAL;"
LARGEST_FILE = "PRAGMA max_page_count = 4294967294;"  # for each connection that writes: 2.2 TB

_PARTS = [f"part{number}" for number in range(MOST_PARTS)]
_NUMBERS = "replace(" * len(CODES) + "hex(content)"
_NUMBERS += "".join(f", '{code}', '{text}')" for code, text in CODES.items())
_NEW_TOPIC = "FROM estimate_topics WHERE wearer = NEW.wearer AND kind = NEW.kind"
_NEW_RUN = "CASE WHEN json_valid(NEW.message) THEN json_extract(NEW.message, '$.run') END"
_NEW_DAY = f"CAST(NEW.end / {DAY_S} AS INTEGER)"
_NEW_SHAPE = f"""FROM estimate_shapes WHERE topic = (SELECT id {_NEW_TOPIC})
        AND run IS {_NEW_RUN} AND day = {_NEW_DAY} AND head IS NULL"""
_INSERT = f"""
    INSERT INTO estimate_topics (wearer, kind) SELECT NEW.wearer, NEW.kind
        WHERE NOT EXISTS (SELECT 1 {_NEW_TOPIC});
    INSERT INTO estimate_shapes (topic, run, day) SELECT id, {_NEW_RUN}, {_NEW_DAY} {_NEW_TOPIC}
        AND NOT EXISTS (SELECT 1 {_NEW_SHAPE});
    INSERT INTO estimate_rows SELECT NEW.rowid, topic, id, NEW.end, NEW.message {_NEW_SHAPE}
        LIMIT 1;
"""
_DELETE = "DELETE FROM estimate_rows WHERE id = OLD.rowid;"

TABLES = f"""
CREATE TABLE pages (
    wearer TEXT NOT NULL,
    epoch INTEGER NOT NULL,
    page BLOB NOT NULL,
    PRIMARY KEY (wearer, epoch)
);
CREATE TABLE profiles (
    wearer TEXT PRIMARY KEY,
    night_is_open INTEGER NOT NULL,
    profile BLOB NOT NULL
);
CREATE TABLE lessons (
    wearer TEXT NOT NULL,
    number INTEGER NOT NULL,
    lessons BLOB NOT NULL,
    PRIMARY KEY (wearer, number)
);
CREATE TABLE estimate_topics (
    id INTEGER PRIMARY KEY,
    wearer TEXT NOT NULL,
    kind TEXT NOT NULL,
    UNIQUE (wearer, kind)
);
CREATE TABLE estimate_shapes (
    id INTEGER PRIMARY KEY,
    topic INTEGER NOT NULL,
    run TEXT,
    day INTEGER NOT NULL,
    span INTEGER,
    head TEXT,
    {", ".join(f"{part} TEXT" for part in _PARTS)}
);
CREATE INDEX estimate_shapes_by_run ON estimate_shapes (topic, run, day);
CREATE INDEX estimate_shapes_by_day ON estimate_shapes (topic, day);
CREATE TABLE estimate_rows (
    id INTEGER PRIMARY KEY,
    topic INTEGER NOT NULL,
    shape INTEGER NOT NULL,
    end REAL NOT NULL,
    content NOT NULL
);
CREATE INDEX estimate_rows_by_end ON estimate_rows (topic, end);
CREATE INDEX estimate_rows_as_text ON estimate_rows (topic) WHERE typeof(content) = 'text';

CREATE VIEW estimates (wearer, kind, end, message, rowid) AS
SELECT wearer, kind, end, CASE WHEN head IS NULL THEN content ELSE printf(
    '%s' || {_NUMBERS} || '%s',
    head, printf(',"start":%d.0,"end":%d.0%s', end - span, end, part0), {", ".join(_PARTS[1:])}
) END, estimate_rows.id
FROM estimate_topics JOIN estimate_rows ON estimate_rows.topic = estimate_topics.id
LEFT JOIN estimate_shapes ON estimate_shapes.id = shape;

CREATE TRIGGER estimates_insert INSTEAD OF INSERT ON estimates BEGIN {_INSERT} END;
CREATE TRIGGER estimates_delete INSTEAD OF DELETE ON estimates BEGIN {_DELETE} END;
CREATE TRIGGER estimates_update INSTEAD OF UPDATE ON estimates BEGIN {_DELETE} {_INSERT} END;
PRAGMA user_version = {FORMAT_VERSION};
"""
