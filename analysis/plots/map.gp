# One run's blocks as rectangles of address against time, over the memory that the policy held.
load ARG0[:strlen(ARG0) - strlen("map.gp")]."common.gp"
eval CHOOSE_RUN

top = number("SELECT max(position + size) FROM address_map WHERE ".OF_RUN)
if (top == 0) { eval NOTHING }
unit = unit_size(top)
window = answer("SELECT begin_event || ' ' || end_event || ' ' || coverage FROM maps WHERE ".OF_RUN)
coverage = real(word(window, 3))

# The report lays its hover targets over exactly this frame.
eval canvas(520)
set lmargin at screen 0.09
set rmargin at screen 0.96
set tmargin at screen 0.86
set bmargin at screen 0.11
set xrange [real(word(window, 1)):real(word(window, 2))]
set yrange [0:top / unit]

moves_pages = number("SELECT page_moves FROM runs WHERE ".OF_RUN) > 0
set label RUN_NAME.(moves_pages ? " (a page that is mapped twice shows twice)" : "") at screen 0.525, 0.965 center
set key at screen 0.525, 0.93 center top vertical maxrows 1
is_whole = real(word(window, 2)) - real(word(window, 1)) >= number("SELECT max(event) FROM timeline WHERE ".OF_RUN)
set xlabel (is_whole ? "event" : "event, around the most requested").(coverage == 1 ? "" : \
    sprintf(" (only the largest blocks are drawn: %.0f%% of the bytes × events)", floor(100 * coverage)))
set ylabel "address, without unused ranges (".unit_name(top).")"
set format x "%.0f"
unset grid

# Three shades keep neighbours apart.
shade(is_block, rank) = is_block == 0 ? 0xfbe3b0 : int(rank) % 3 == 0 ? 0x0072b2 : int(rank) % 3 == 1 ? 0x2b93ce : 0x56b4e9
plot rows("SELECT begin_event, end_event, position, position + size, is_block, rank \
           FROM address_map WHERE ".OF_RUN." ORDER BY is_block, rank") \
         using 1:($3 / unit):1:2:($3 / unit):($4 / unit):(shade($5, $6)) with boxxyerror \
         linecolor rgb variable notitle, \
     keyentry with boxes linecolor rgb "#2b93ce" title "in a block", \
     keyentry with boxes linecolor rgb "#fbe3b0" title coverage > 0.9 ? "held but idle" : "idle, or in a block not drawn"
