# How many of a trace's requests have each size and lifetime.
load ARG0[:strlen(ARG0) - strlen("requests.gp")]."common.gp"

cells = "requests WHERE key = (SELECT key FROM runs WHERE ".OF_TRACE." AND key IN (SELECT key FROM maps) \
                               ORDER BY peak_live, key LIMIT 1)"
most = number("SELECT max(requests) FROM ".cells)
if (most == 0) { eval NOTHING }
smallest = int(number("SELECT min(size_log2) FROM ".cells))
largest = int(number("SELECT max(size_log2) FROM ".cells)) + 1
longest = int(number("SELECT max(lifetime_log2) FROM ".cells)) + 1

eval canvas(440)
set title TRACE_NAME.": sizes and lifetimes of the requests"
set xlabel "size"
set ylabel "events from alloc to free"
set cblabel "requests"
set rmargin at screen 0.85
set xrange [smallest:largest]
set yrange [0:longest + 2]
set xtics (spell_bytes(2.0**smallest) smallest)
set for [n = smallest:largest:(largest - smallest) / 10 + 1] xtics add (spell_bytes(2.0**n) n)
set ytics ("never freed" longest + 1.5)
set for [n = 0:longest:longest / 9 + 1] ytics add (sprintf("%.0f", 2.0**n) n)
set palette defined (0 "#c6dbef", 1 "#6baed6", 2 "#2171b5", 3 "#08306b")
set logscale cb
set format cb "%.0f"
set cbrange [1:most < 10 ? 10 : most]
unset key
plot rows("SELECT size_log2, lifetime_log2, requests FROM ".cells) \
    using ($1 + 0.5):($2 < 0 ? longest + 1.5 : $2 + 0.5):(0.47):(0.46):3 with boxxyerror linecolor palette
