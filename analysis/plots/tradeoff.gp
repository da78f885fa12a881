# Memory against time over all traces, with the best trade-offs joined by a line.
# TIME is policy (the default) or driver.
load ARG0[:strlen(ARG0) - strlen("tradeoff.gp")]."common.gp"

driver = setting("TIME") eq "driver"
best = driver ? "best_for_driver_time" : "best_for_policy_time"
time = driver ? "max(driver_ns / 1e6 / traces, 0.001)" : "ns_per_op"
chosen = "(SELECT *, ".time." AS time, ".best." AS best FROM policy_summary \
           WHERE failed_traces = 0 AND overhead > 0 AND traces = (SELECT max(traces) FROM policy_summary) \
           ORDER BY best DESC, rank, label LIMIT 18)"
count = int(number("SELECT count(*) FROM ".chosen))
if (count == 0) { eval NOTHING }

array names[count]
array times[count]
array overheads[count]
stats rows("SELECT time, overhead, ".LABEL." FROM ".chosen." ORDER BY overhead DESC, label") \
    using (names[$0 + 1] = strcol(3), times[$0 + 1] = $1):(overheads[$0 + 1] = $2) nooutput
front = rows("SELECT time, overhead FROM ".chosen." WHERE best ORDER BY time")
has_front = number("SELECT sum(best) FROM ".chosen) > 0
kind = answer("SELECT group_concat(DISTINCT iif(driver_time = 'measured', 'measured', 'modelled')) FROM ".chosen)

eval canvas(count < 14 ? 460 : 560)
set title "Memory against ".(driver ? "driver" : "policy")." time"
set lmargin at screen 0.09
set rmargin at screen (room = label_room(chosen), 0.92 - (room < 0.14 ? 0.14 : room))
set key at graph 1.02, 1 left top
set xlabel driver ? "driver time for a trace (ms, ".kind.")" : "policy time for an operation (ns)"
set ylabel "peak footprint ÷ peak requested"
set logscale xy
set xrange [STATS_min_x / 1.6:STATS_max_x * 1.6]
set yrange [(STATS_min_y < 1 ? STATS_min_y : 1) / STATS_max_y**0.04 / 1.002:STATS_max_y**1.06 * 1.02]
if (STATS_max_x / STATS_min_x < 100) {
    set xtics ("1" 1)
    set for [power = -3:7] for [lead in "1 2 5"] xtics add (sprintf("%.10g", lead * 10.0**power) lead * 10.0**power)
}
set format x "%.10g"
set ytics ("1" 1)
set for [tic in (STATS_max_y < 1.3 ? "1.02 1.05 1.1 1.15 1.2 1.3" : STATS_max_y < 5 ? "1.1 1.25 1.5 2 3 4 5" \
                 : "1.5 2 3 5 10 20 50 100 1000")] ytics add (tic real(tic))
set grid xtics
marker = GPVAL_TERM eq "svg" ? 0.8 : 1.2
shape(n) = int(word("7 5 9 13 11 15", (n - 1) % 6 + 1))
plot for [once = 1:has_front] front with linespoints linecolor rgb "#888888" pointtype 6 pointsize 2.2 * marker \
         title "best trade-offs", \
     for [n = 1:count] "+" every ::0::0 using (times[n]):(overheads[n]) with points \
         pointtype shape(n) pointsize 1.1 * marker linecolor rgb colour(n) title names[n]
