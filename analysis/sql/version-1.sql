-- The first schema. A released version's file never changes: a later one alters what it made.
-- docs/metrics.md describes the columns.

CREATE TABLE runs (
    trace TEXT NOT NULL,
    policy TEXT NOT NULL,
    allocs INTEGER,
    failures INTEGER,
    first_failure INTEGER,
    peak_live INTEGER,
    peak_requested INTEGER,
    peak_allocated INTEGER,
    peak_reserved INTEGER,
    peak_footprint INTEGER,
    peak_reserved_low INTEGER,
    peak_reserved_high INTEGER,
    failing_orders INTEGER,
    min_capacity INTEGER,
    device_allocs INTEGER,
    device_frees INTEGER,
    syncs INTEGER,
    fence_waits INTEGER,
    page_moves INTEGER,
    buffer_binds INTEGER,
    ns_per_op REAL,
    p50_ns INTEGER,
    p99_ns INTEGER,
    max_ns INTEGER,
    driver_ns INTEGER,
    driver_time TEXT,
    lookahead TEXT,
    backing_allocations INTEGER,
    bytes_allocated_total INTEGER,
    resize_bytes_copied INTEGER,
    copy_calls INTEGER,
    copy_ns INTEGER,
    longest_chain INTEGER,
    events INTEGER,
    offline BOOLEAN,
    approximate BOOLEAN,
    ignored TEXT,
    checked BOOLEAN,
    policy_name TEXT,
    options TEXT,
    device TEXT,
    device_model TEXT,
    capacity INTEGER,
    trace_hash TEXT NOT NULL,
    plugin_hash TEXT,
    key TEXT NOT NULL PRIMARY KEY,
    pairing_key TEXT NOT NULL,
    build TEXT
);

CREATE TABLE timeline (
    key TEXT REFERENCES runs ON DELETE CASCADE,
    event INTEGER,
    live INTEGER,
    requested INTEGER,
    allocated INTEGER,
    reserved INTEGER,
    footprint INTEGER,
    least_requested INTEGER,
    free_bytes INTEGER,
    largest_free INTEGER,
    PRIMARY KEY (key, event)
) WITHOUT ROWID;

CREATE TABLE latency (
    key TEXT REFERENCES runs ON DELETE CASCADE,
    operation TEXT,
    from_ns INTEGER,
    to_ns INTEGER,
    samples INTEGER,
    PRIMARY KEY (key, operation, from_ns)
) WITHOUT ROWID;

CREATE TABLE requests (
    key TEXT REFERENCES runs ON DELETE CASCADE,
    size_log2 INTEGER,
    lifetime_log2 INTEGER,
    requests INTEGER,
    PRIMARY KEY (key, size_log2, lifetime_log2)
) WITHOUT ROWID;

CREATE TABLE maps (
    key TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    begin_event INTEGER,
    end_event INTEGER,
    coverage REAL
) WITHOUT ROWID;

CREATE TABLE map_tiles (
    key TEXT REFERENCES runs ON DELETE CASCADE,
    is_block BOOLEAN,
    rank INTEGER,
    address INTEGER,
    size INTEGER,
    begin_event INTEGER,
    end_event INTEGER,
    requested INTEGER,
    site INTEGER,
    PRIMARY KEY (key, is_block, rank)
) WITHOUT ROWID;

CREATE TABLE sites (
    key TEXT REFERENCES runs ON DELETE CASCADE,
    site INTEGER,
    description TEXT,
    PRIMARY KEY (key, site)
) WITHOUT ROWID;
