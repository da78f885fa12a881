# Virtual buffers and copies: their part of `make bench`, and their own benchmarks.

BUFFER_SAMPLES := $(wildcard traces/samples/buffers/*.trace)

.PHONY: bench-buffers bench-copy
bench-buffers: $(BUILD)/bench/buffers ## time virtual buffers on long stencils and many tiles
	@$<

bench-copy: $(BUILD)/bench/copy ## time planned copies on a GPU (DEVICE=cuda or vulkan)
	@$< $(DEVICE)

# The property tests run the fuzz targets on random bytes.
$(BUILD)/tests/test_buffers: $(call objects_of,fuzz/targets/buffers.c fuzz/models/buffers.c fuzz/models/ordering.c)
$(BUILD)/tests/test_copy_plans: $(call objects_of,fuzz/targets/copy_plans.c)
