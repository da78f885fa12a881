# The footprint of a trace's runs over time, above what the program requested.
load ARG0[:strlen(ARG0) - strlen("footprint.gp")]."common.gp"

# Seven lines can be told apart: PyTorch's two modes, then the best of the rest. They are chosen
# over all traces, so that a policy keeps its colour from one plot to the next.
chosen = "(SELECT *, row_number() OVER (ORDER BY label) AS style FROM ( \
    SELECT * FROM comparison LEFT JOIN (SELECT label, rank AS overall FROM policy_summary) USING (label) \
    WHERE ".OF_TRACE." AND key IN (SELECT key FROM maps) \
    ORDER BY label NOT IN ('caching', 'caching:expandable_segments:True'), overall, rank, label LIMIT 7))"
count = int(number("SELECT count(*) FROM ".chosen))
peak = number("SELECT max(peak_footprint) FROM ".chosen)
if (peak == 0) { eval NOTHING }
unit = unit_size(peak)

array keys[count]
array names[count]
array styles[count]
stats rows("SELECT hex(key), ".LABEL.", peak_footprint, iif(failures, ', out of memory', ''), style \
            FROM ".chosen." ORDER BY peak_footprint DESC, label") \
    using (keys[$0 + 1] = strcol(1), names[$0 + 1] = strcol(2).": ".spell_bytes($3).strcol(4), \
           styles[$0 + 1] = int($5)) nooutput
series(column, n) = rows("SELECT event, ".column." FROM timeline WHERE key = ".sql_text(keys[n]))
# Lines often coincide, so the later colours are dashed.
dashes(n) = styles[n] > 4 ? styles[n] - 3 : 1
fullest = sql_text(answer("SELECT hex(key) FROM ".chosen." ORDER BY rank LIMIT 1"))

key_rows = label_room(chosen) < 0.33 ? count / 2 + 1 : count + 1
height = 428 + 19 * key_rows
eval canvas(height)
set title TRACE_NAME.": device memory held by each policy, and its peak"
set lmargin at screen 0.09
set rmargin at screen 0.96
set bmargin at screen 1 - 355.0 / height
set key at screen 0.5, 1 - 416.0 / height center top vertical maxrows key_rows width -4
set xlabel "event"
set ylabel "footprint (".unit_name(peak).")"
set format x event_format(number("SELECT events FROM traces WHERE ".OF_TRACE))
set autoscale xfixmax
set xrange [0:*]
set yrange [0:peak / unit * 1.04]
plot rows("SELECT event, requested FROM timeline WHERE key = ".fullest) using 1:($2 / unit) \
         with filledcurves y=0 linecolor rgb GREY title "requested by the program", \
     for [n = 1:count] series("footprint", n) using 1:($2 / unit) with lines \
         linewidth 2 linecolor rgb colour(styles[n]) dashtype dashes(n) title names[n]
