# One run's requested, allocated and reserved bytes over time, above its fragmentation.
load ARG0[:strlen(ARG0) - strlen("timeline.gp")]."common.gp"
eval CHOOSE_RUN

events = number("SELECT max(event) FROM timeline WHERE ".OF_RUN)
peak = number("SELECT max(max(reserved, allocated)) FROM timeline WHERE ".OF_RUN)
if (peak == 0) { eval NOTHING }
unit = unit_size(peak)
counts = rows("SELECT event, requested, allocated, reserved, least_requested FROM timeline WHERE ".OF_RUN)

eval canvas(460)
set multiplot
set lmargin at screen 0.09
set rmargin at screen 0.96
set xrange [0:events]

set tmargin at screen 0.84
set bmargin at screen 0.32
set label 1 RUN_NAME at screen 0.525, 0.96 center
set key at screen 0.525, 0.92 center top vertical maxrows 1 width -3
set ylabel "memory (".unit_name(peak).")"
set yrange [0:peak / unit * 1.04]
set format x ""
plot counts using 1:($2 / unit) with filledcurves y=0 linecolor rgb "#c5e3f6" title "requested (highest)", \
     counts using 1:($5 / unit) with filledcurves y=0 linecolor rgb SKY title "requested (lowest)", \
     counts using 1:($3 / unit) with lines linecolor rgb BLUE title "allocated", \
     counts using 1:($4 / unit) with lines linewidth 2.5 linecolor rgb RED title "reserved"

unset label 1
unset key
set tmargin at screen 0.27
set bmargin at screen 0.12
set ylabel "fragmentation"
set yrange [0:1]
set ytics 0.5
set format x event_format(events)
set xlabel "event"
plot rows("SELECT event, fragmentation FROM fragmentation WHERE ".OF_RUN) with lines linecolor rgb INK
unset multiplot
