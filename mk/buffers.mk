# Virtual buffers and copies: their part of `make bench`, and their own benchmarks.

BUFFER_SAMPLES := $(wildcard traces/samples/buffers/*.trace)
BENCH_RUNS += bench-lookahead

.PHONY: bench-lookahead bench-buffers bench-copy
bench-lookahead: bench-samples
	@for lookahead in none auto infinite; do \
	    printf '\nVirtual buffers with --lookahead %s\n' $$lookahead; \
	    $(PROGRAM) replay --db $(BENCH_DB) -p caching --lookahead $$lookahead $(BUFFER_SAMPLES) || exit; \
	done

bench-buffers: $(BUILD)/bench/buffers ## time virtual buffers on long stencils and many tiles
	@$<

bench-copy: $(BUILD)/bench/copy ## time planned copies on a GPU (DEVICE=cuda or vulkan)
	@$< $(DEVICE)

# The property tests run the fuzz targets on random bytes.
$(BUILD)/tests/test_buffers: $(call objects_of,fuzz/targets/buffers.c fuzz/models/buffers.c fuzz/models/ordering.c)
$(BUILD)/tests/test_copy_plans: $(call objects_of,fuzz/targets/copy_plans.c)
