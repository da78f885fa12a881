# The distribution of each policy's own time for one call, on one trace.
load ARG0[:strlen(ARG0) - strlen("latency.gp")]."common.gp"

chosen = "(SELECT key, label, offline, p50_ns, p99_ns, row_number() OVER (ORDER BY ns_per_op, label) AS y \
           FROM (SELECT * FROM comparison WHERE ".OF_TRACE." AND ns_per_op IS NOT NULL \
                 ORDER BY rank, label LIMIT 20))"
count = int(number("SELECT count(*) FROM ".chosen))
if (count == 0) { eval NOTHING }

# A bar's height is its samples for each unit of the logarithmic axis, against the row's tallest.
bars(operation) = rows("SELECT y, max(from_ns, 1), max(to_ns, 2), density / tallest FROM ( \
        SELECT *, max(density) OVER (PARTITION BY key) AS tallest FROM ( \
            SELECT *, samples / ln(max(to_ns, 2) * 1.0 / max(from_ns, 1)) AS density \
            FROM ".chosen." JOIN latency USING (key))) \
    WHERE operation = '".operation."' UNION ALL SELECT 1, 1, 1, 0")
marks = rows("SELECT y, max(p50_ns, 1), max(p99_ns, 1), ".LABEL." FROM ".chosen)
slowest = number("SELECT max(p99_ns) FROM ".chosen)

height = 140 + 40 * count
eval canvas(height)
set label TRACE_NAME.": the policy’s own time for a call" at screen 0.5, 1 - 20.0 / height center
set lmargin at screen label_room(chosen) + 0.01
set rmargin at screen 0.96
set tmargin at screen 1 - 72.0 / height
set key at screen 0.5, 1 - 38.0 / height center top vertical maxrows 1
set xlabel "time without the driver’s (ns)"
set logscale x
set format x "%.0f"
set xrange [1:slowest < 250 ? 1000 : 4 * slowest]
set yrange [count + 0.5:0.5]
set grid xtics
plot bars("alloc") using 2:1:2:3:($1 - 0.46 * $4):1 with boxxyerror linecolor rgb BLUE title "alloc", \
     bars("free") using 2:1:2:3:1:($1 + 0.46 * $4) with boxxyerror linecolor rgb ORANGE title "free", \
     marks using 2:1:yticlabels(4) with points pointtype 7 pointsize 0.7 linecolor rgb INK title "median", \
     marks using 3:1 with points pointtype 2 pointsize 0.8 linewidth 1.5 linecolor rgb INK title "99th percentile"
