# The bundled recordings through every policy, into results/.
# Another makefile adds runs with a target that follows bench-samples and is listed in BENCH_RUNS.

BENCH_DB := results/allocsim.db
BENCH_TRACES = $(sort $(wildcard traces/samples/*.xz traces/samples/*.zst))

.PHONY: bench bench-samples
bench-samples: $(PROGRAM)
	@rm -rf $(BENCH_DB) $(BENCH_DB)-journal results/plots
	@$(PROGRAM) replay --fit --db $(BENCH_DB) $(BENCH_TRACES)

.SECONDEXPANSION:
bench: bench-samples $$(BENCH_RUNS) ## compare the policies on the samples, and write a report
	@printf '\nOver all the recordings\n'
	@$(PROGRAM) report $(BENCH_DB) -o results

.PHONY: bench-sweep
bench-sweep: $(PROGRAM) ## time sweeps on one core and on two
	@bench/sweep $(PROGRAM) $(BENCH_TRACES)

.PHONY: readme-plot
readme-plot: $(PROGRAM) ## draw docs/images/footprint.svg again
	$(PROGRAM) replay traces/samples/curriculum.pickle.xz --db $(BUILD)/readme.db --rerun \
	    -p caching -p caching:expandable_segments:True -p paged -p planned
	DB=$(BUILD)/readme.db gnuplot -d -c analysis/plots/footprint.gp >docs/images/footprint.svg
