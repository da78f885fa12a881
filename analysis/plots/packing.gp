# A plan as rectangles of offset against time. It needs no database: packing_plot.c sets FORMAT,
# HEIGHT, BOUND, BUFFERS, DRAWN and $boxes (lower, upper, bottom, top, buffer) before these lines.
set encoding utf8
if (FORMAT eq "png") {
    set terminal pngcairo noenhanced size 1350,780 font "sans,10" fontscale 1.5
} else {
    set terminal svg noenhanced size 900,520 font "sans-serif,13" background "white"
}
if (BOUND == 0) {
    unset border; unset tics; unset key
    set label "No buffer holds a byte" at screen 0.5, 0.5 center
    plot [0:1][0:1] -1
    exit gnuplot
}

power = floor(log(HEIGHT) / log(1024) + 1e-9)
scale = 1024.0**power
suffix = word("B KiB MiB GiB TiB PiB EiB", power + 1)

set title sprintf("%d buffers in %.4g %s: %.4f × the lower bound", BUFFERS, HEIGHT / scale, suffix, HEIGHT / BOUND)
set xlabel "time".(DRAWN < BUFFERS ? sprintf(" (only the %d largest buffers are drawn)", DRAWN) : "")
set ylabel "offset (".suffix.")"
set autoscale xfix
set yrange [0:1.1 * HEIGHT / scale]
set format x "%.0f"
set border 3 linecolor rgb "#666666"
set tics nomirror out scale 0.5 textcolor rgb "#222222"
set key top right Left reverse samplen 2.5
set palette defined (0 "#c6e4f7", 1 "#56b4e9", 2 "#0072b2")
set cbrange [0:1]
unset colorbox

# Outlines would drown small buffers. Steps of the golden ratio keep neighbours' shades apart.
if (DRAWN <= 2000) { set style fill solid border rgb "#08306b" } else { set style fill solid noborder }
shade(buffer) = buffer * 0.618034 - floor(buffer * 0.618034)
plot $boxes using 1:($3 / scale):1:2:($3 / scale):($4 / scale):(shade($5)) with boxxyerror \
         linecolor palette linewidth 0.5 notitle, \
     BOUND / scale with lines dashtype 2 linewidth 2 linecolor rgb "#d55e00" title "lower bound"
