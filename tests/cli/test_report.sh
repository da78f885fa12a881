#!/bin/bash
# The report and the gnuplot scripts.
# shellcheck source=tests/cli/harness.sh
. "$(dirname "$0")/harness.sh"
# shellcheck source=tests/cli/store_support.sh
. "$(dirname "$0")/store_support.sh"

test_the_page_ranks_marks_and_holds_its_plots() {
    printf '%s\n' 'frame 0 "train.py" 7 "step"' 'site 1 0' \
        'alloc 1 2.5MiB site=1' 'alloc 2 1MiB' 'free 1' >a.trace
    exits 0 allocsim replay a.trace -p "$STAGED:arena=16MiB" -p offset -p direct --db a.db
    exits 0 allocsim report a.db -o deep/er --detail 1
    contains out deep/er/index.html
    sed 's/<[^>]*>/ /g' deep/er/index.html | tr -s ' ' >text
    grep -E '^ [0-9] ' text | tail -n 3 | cut -d ' ' -f 2,4-6,8 | paste -sd , >ranking
    equal "$(cat ranking)" '1 4.00 MiB 1.143 4.00,2 6.00 MiB 1.714 6.00,3 16.00 MiB 4.571 16.00'
    grep -q 'offset .* offline' text
    contains text 'driver (modelled)'
    contains text 'Least memory online: direct'
    contains text '2.50 MiB, events 0 to 2'
    contains text 'train.py:7 (step)'
    equal "$(grep -c '<img .* src="data:' deep/er/index.html)" 8 pictures
    equal "$(grep -cE '(src|href)="[^d#]' deep/er/index.html)" 0 'references to other files'
    equal "$(grep -l '</svg>' deep/er/plots/*.svg | wc -l) $(grep -l IEND deep/er/plots/*.png | wc -l)" '8 8'
    sed -n 's/.*png;base64,\([^"]*\)".*/\1/p' deep/er/index.html | tail -n 1 | base64 -d |
        cmp - deep/er/plots/a-*staged*-map.png
}

test_names_stay_text_in_gnuplot_svg_html_and_the_terminal() {
    # shellcheck disable=SC2016
    name='é数`>ran`$(>ran)<script>&%s%n'"'\""'\_{x}'$'\e[2J\t'
    printf '%s\n' 'frame 0 "</title><script>.py" 7 "f"' 'site 1 0' \
        'alloc 1 1000 site=1' 'free 1' >"$name.trace"
    cp "$STAGED" "$name.so"
    exits 0 allocsim replay "$name.trace" -p "./$name.so" --db "$name.db"
    mv out shown
    exits 0 allocsim report "$name.db" -o "|$name"
    [ -z "$(find . -name ran)" ] || fail 'a name was run as a command'
    mv "|$name" report
    cat out shown report/index.html report/plots/*.svg >everything
    equal "$(grep -c -e '<script' report/index.html report/plots/*.svg | grep -vc ':0$')" 0 'files with a script'
    equal "$(grep -c $'\e' everything)" 0 'lines with an escape code'
    # shellcheck disable=SC2016
    contains report/index.html 'é数`&#62;ran`$(&#62;ran)&#60;script&#62;'
    for plot in overhead tradeoff_policy_time footprint latency requests timeline map; do
        # shellcheck disable=SC2016,SC1112
        contains report/plots/*"$plot.svg" 'é数`>ran`$(>ran)&lt;script>&amp;%s%n’”∖_{x}'
    done
}

test_a_policy_that_ignores_streams_is_marked_in_every_ranking() {
    printf '%s\n' 'alloc 1 1MiB stream=1' 'free 1' 'alloc 2 1MiB stream=2' >a.trace
    exits 0 allocsim replay a.trace -p tlsf --db a.db
    exits 0 allocsim report a.db -o report --detail 0
    contains out 'ignores part of 1 trace'
    contains report/index.html 'It ignores something'
    contains report/index.html '>ignores streams<'
}

test_runs_with_nothing_to_plot() {
    echo 'step' >idle.trace
    echo 'alloc 1 18446744073709551615' >refused.trace
    exits 0 allocsim replay idle.trace refused.trace -p direct --db a.db
    exits 0 allocsim report a.db -o report --detail 1
    contains report/index.html '1 refused'
    contains report/plots/idle-footprint.svg 'Nothing to show'
}

test_a_script_runs_by_itself() {
    traces 2
    exits 0 allocsim replay 1.trace 2.trace -p direct -p block --db a.db
    DB=a.db TRACE=2 POLICY=block exits 0 gnuplot -c "$ROOT/analysis/plots/timeline.gp"
    contains out '2: block'
    equal "$(cat err)" '' complaints
    exits 0 allocsim replay 2.trace -p tlsf --capacity '1MiB|8GiB' --db a.db
    DB=a.db TRACE=2 POLICY=tlsf exits 0 gnuplot -c "$ROOT/analysis/plots/map.gp"
    contains out '2: tlsf in 8 GiB'
    DB=a.db TRACE=3 exits 1 gnuplot -c "$ROOT/analysis/plots/timeline.gp"
    contains err 'no such trace'
}

test_long_labels_keep_what_tells_them_apart() {
    small_trace
    exits 0 allocsim replay a.trace --db a.db \
        -p 'caching:expandable_segments:False,max_split_size_mb=64|128,roundup_power2_divisions=4'
    DB=a.db exits 0 gnuplot -c "$ROOT/analysis/plots/overhead.gp"
    contains out 'caching:exp…:False,max…=64,rou…=4'
    contains out 'caching:exp…:False,max…=128,rou…=4'
}

test_what_is_missing_is_named() {
    small_trace
    exits 0 allocsim replay a.trace -p direct --db a.db
    refuses '-o DIR' allocsim report a.db
    refuses 'cannot write' allocsim report a.db -o a.trace/report
    refuses 'cannot run gnuplot' env PATH=/nowhere "$BUILD/allocsim" report a.db -o report
    refuses 'No such file' allocsim report b.db -o report
    [ ! -e report ] && [ ! -e b.db ]
}

run_tests
