# Peak footprint over peak requested, for each policy and each trace that most policies ran.
load ARG0[:strlen(ARG0) - strlen("overhead.gp")]."common.gp"

policies = "(SELECT label, offline, row_number() OVER (ORDER BY rank, label) AS y \
             FROM policy_summary ORDER BY y LIMIT 30)"
traces = "(SELECT trace_hash, name, row_number() OVER (ORDER BY name) AS x \
           FROM traces WHERE summarised ORDER BY x LIMIT 14)"
cells = rows("SELECT x, y, coalesce(overhead, 0), ".shown("name", 24).", ".shown("marked", 48).", \
                     iif(failures, 'OOM', iif(overhead IS NULL, '-', \
                         printf(iif(overhead < 10, '%.2f', '%.0f'), overhead))) \
              FROM (SELECT label, y, ".MARKED." AS marked FROM ".policies.") \
              JOIN comparison USING (label) JOIN ".traces." USING (trace_hash)")
row_count = int(number("SELECT count(*) FROM ".policies))
column_count = int(number("SELECT count(*) FROM ".traces))
worst = 4.0

foot = 40 + 4.2 * number("SELECT max(length(".shown("name", 24).")) FROM ".traces)
height = int(50 + foot + 28 * (row_count < 4 ? 4 : row_count))
eval canvas(height)
set label "Peak footprint ÷ peak requested (1.00 wastes nothing)" at screen 0.5, 1 - 20.0 / height center
set lmargin at screen label_room(policies) + 0.03
set rmargin at screen 0.9
set tmargin at screen 1 - 45.0 / height
set bmargin at screen foot / height
set xrange [0.5:column_count + 0.5]
set yrange [row_count + 0.5:0.5]
set xtics rotate by 30 right scale 0
set ytics scale 0
set logscale cb
set cbrange [1:worst]
set cbtics ("1" 1, "1.5" 1.5, "2" 2, "3" 3, "≥ 4" worst)
unset border
unset grid
unset key
plot cells using 1:2:(0.48):(0.46):xticlabels(4):yticlabels(5) with boxxyerror linecolor rgb "#fbe3b0", \
     cells using 1:($3 == 0 ? NaN : $2):(0.48):(0.46):($3 < 1 ? 1 : $3) with boxxyerror linecolor palette, \
     cells using 1:2:6:($3 > 2.3 ? 0xffffff : 0) with labels textcolor rgb variable
