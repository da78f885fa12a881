-- The views, made anew after every migration. To change one, add a schema version, even an empty
-- one. Users' queries rely on them: add columns, and remove none. docs/metrics.md has the formulas.

DROP VIEW IF EXISTS traces;
CREATE VIEW traces AS
WITH paths AS (
    SELECT trace_hash, min(trace) AS path, max(events) AS events, count(*) AS runs
    FROM runs GROUP BY trace_hash
), files AS (
    SELECT *, substr(path, length(rtrim(path, replace(path, '/', ''))) + 1) AS file FROM paths
), stems AS (
    SELECT *, substr(file, 1, coalesce(nullif(instr(substr(file, 2), '.'), 0), length(file))) AS stem
    FROM files
)
SELECT trace_hash,
       CASE WHEN count(*) OVER (PARTITION BY stem) = 1 THEN stem
            WHEN count(*) OVER (PARTITION BY file) = 1 THEN file
            ELSE stem || ' #' || substr(trace_hash, 1, 6) END AS name,
       path, events, runs, 2 * runs > max(runs) OVER () AS summarised
FROM stems;

DROP VIEW IF EXISTS comparison;
CREATE VIEW comparison AS
WITH described AS (
    SELECT *,
           policy || CASE WHEN capacity IS NULL THEN ''
                          WHEN capacity % 1073741824 = 0 THEN ' in ' || (capacity / 1073741824) || ' GiB'
                          WHEN capacity % 1048576 = 0 THEN ' in ' || (capacity / 1048576) || ' MiB'
                          ELSE ' in ' || capacity || ' B' END
                  || CASE WHEN device = 'sim' THEN '' ELSE ' on ' || device END
                  || CASE WHEN lookahead <> 'auto' THEN ', lookahead ' || lookahead ELSE '' END
               AS description
    FROM runs
), told_apart AS (
    -- By what is the same on every trace, where that is enough.
    SELECT *,
           description
           || iif(min(plugin_hash) OVER alike < max(plugin_hash) OVER alike,
                  ' #' || substr(plugin_hash, 1, 6), '')
           || iif(min(device_model) OVER alike < max(device_model) OVER alike,
                  ' (' || device_model || ')', '') AS distinction
    FROM described WINDOW alike AS (PARTITION BY description)
)
SELECT key, trace_hash, name AS trace_name, summarised,
       distinction || CASE WHEN count(*) OVER (PARTITION BY trace_hash, distinction) = 1 THEN ''
                           ELSE ' #' || substr(key, 1, 6) END AS label,
       rank() OVER (PARTITION BY trace_hash ORDER BY failures, peak_footprint) AS rank,
       CASE WHEN failures = 0 THEN 1.0 * peak_footprint / peak_requested END AS overhead,
       CASE WHEN failures = 0 THEN 1.0 * peak_footprint / peak_live END AS over_bound,
       1.0 * min_capacity / peak_live AS capacity_over_bound,
       device_allocs + device_frees AS device_calls,
       offline, approximate, ignored, failures, peak_live, peak_requested, peak_footprint,
       min_capacity, ns_per_op, p50_ns, p99_ns, driver_ns, driver_time
FROM told_apart JOIN traces USING (trace_hash);

-- Means over different traces cannot be compared, so a trace that few policies ran is left out.
DROP VIEW IF EXISTS policy_summary;
CREATE VIEW policy_summary AS
WITH means AS (
    SELECT label, max(offline) AS offline, max(driver_time) AS driver_time,
           count(*) AS traces, sum(failures > 0) AS failed_traces, count(ignored) AS ignoring_traces,
           exp(avg(ln(overhead))) AS overhead, max(overhead) AS worst_overhead,
           CASE WHEN count(min_capacity) = count(*) THEN exp(avg(ln(capacity_over_bound))) END
               AS capacity_over_bound,
           exp(avg(ln(max(ns_per_op, 0.1)))) AS ns_per_op,
           total(device_calls) AS device_calls, total(driver_ns) AS driver_ns
    FROM comparison WHERE summarised GROUP BY label
), entrants AS (
    SELECT *, NOT offline AND failed_traces = 0 AND overhead IS NOT NULL
              AND traces = max(traces) OVER () AS competes
    FROM means
)
SELECT label,
       rank() OVER (ORDER BY failed_traces, traces DESC, overhead IS NULL, overhead) AS rank,
       offline, traces, failed_traces, ignoring_traces, overhead, worst_overhead,
       capacity_over_bound, ns_per_op, device_calls, driver_ns, driver_time,
       competes AND overhead < coalesce(min(overhead) OVER (
           PARTITION BY competes ORDER BY ns_per_op, overhead
           GROUPS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), overhead + 1)
           AS best_for_policy_time,
       competes AND overhead < coalesce(min(overhead) OVER (
           PARTITION BY competes ORDER BY driver_ns, overhead
           GROUPS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), overhead + 1)
           AS best_for_driver_time
FROM entrants;

DROP VIEW IF EXISTS fragmentation;
CREATE VIEW fragmentation AS
SELECT key, event, free_bytes, largest_free,
       CASE WHEN free_bytes = 0 THEN 0.0 ELSE 1 - 1.0 * largest_free / free_bytes END
           AS fragmentation
FROM timeline WHERE free_bytes IS NOT NULL;

-- `position` is the address with every range that no tile touches squeezed out.
DROP VIEW IF EXISTS address_map;
CREATE VIEW address_map AS
SELECT key, is_block, rank, address, address - sum(gap) OVER (
           PARTITION BY key ORDER BY address, is_block, rank ROWS UNBOUNDED PRECEDING) AS position,
       size, begin_event, end_event, requested, site
FROM (
    SELECT *, max(0, address - coalesce(max(address + size) OVER (
                  PARTITION BY key ORDER BY address, is_block, rank
                  ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0)) AS gap
    FROM map_tiles
);
