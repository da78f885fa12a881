# What lookahead trades, on one trace with virtual buffers: memory, copies and allocations.
load ARG0[:strlen(ARG0) - strlen("lookahead.gp")]."common.gp"

chosen = "(SELECT runs.*, policy || ', lookahead ' || lookahead AS label, row_number() OVER ( \
               ORDER BY policy, instr('none auto infinite', lookahead), key) AS y \
           FROM runs WHERE ".OF_TRACE." AND lookahead IS NOT NULL AND failures = 0 ORDER BY y LIMIT 30)"
count = int(number("SELECT count(*) FROM ".chosen))
if (count == 0) { eval NOTHING }

bars(column) = rows("SELECT y, ".column.", ".LABEL." FROM ".chosen)
most(column) = number("SELECT max(max(".column."), 1) FROM ".chosen)
left = label_room(chosen) + 0.01
panel(n) = sprintf("set lmargin at screen %f; set rmargin at screen %f", \
                   left + (1 - left) * n / 3, left + (1 - left) * (n + 1) / 3 - 0.03)

height = 140 + 34 * count
eval canvas(height)
set multiplot title TRACE_NAME.": virtual buffers under each lookahead"
set tmargin at screen 1 - 70.0 / height
set bmargin at screen 60.0 / height
set key at graph 0, 1 left bottom vertical maxrows 1 samplen 1
set yrange [count + 0.5:0.5]
set grid xtics noytics
set ytics scale 0

# Room for the figure at the end of the longest bar, and a tic at every round number.
axis(top) = sprintf("set xrange [0:%f]; set xtics %f", 1.5 * top, \
                    10**floor(log10(top)) * (top / 10**floor(log10(top)) > 3 ? 5 : 1))

eval panel(0)
unit = unit_size(most("peak_footprint"))
eval axis(most("peak_footprint") / unit)
set xlabel "peak memory (".unit_name(unit).")"
plot bars("peak_footprint") using (0):1:(0):($2 / unit):($1 - 0.35):($1 + 0.35):yticlabels(3) \
         with boxxyerror linecolor rgb SKY title "footprint", \
     bars("peak_requested") using (0):1:(0):($2 / unit):($1 - 0.17):($1 + 0.17) \
         with boxxyerror linecolor rgb BLUE title "requested", \
     bars("peak_footprint") using ($2 / unit):1:(spell_bytes($2)) with labels left offset 0.5, 0 notitle

unset key
set ytics ("" 0)
eval panel(1)
unit = unit_size(most("resize_bytes_copied"))
eval axis(most("resize_bytes_copied") / unit)
set xlabel "copied by resizes (".unit_name(unit).")"
plot bars("resize_bytes_copied") using (0):1:(0):($2 / unit):($1 - 0.35):($1 + 0.35) \
         with boxxyerror linecolor rgb ORANGE, \
     "" using ($2 / unit):1:(spell_bytes($2)) with labels left offset 0.5, 0

eval panel(2)
eval axis(most("backing_allocations"))
set xlabel "backings allocated"
plot bars("backing_allocations") using (0):1:(0):2:($1 - 0.35):($1 + 0.35) \
         with boxxyerror linecolor rgb GREEN, \
     "" using 2:1:2 with labels left offset 0.5, 0
unset multiplot
