# Virtual buffers and copies: their part of `make bench`, and their own benchmarks.

BUFFER_SAMPLES := $(wildcard traces/samples/buffers/*.trace)

.PHONY: bench-copy
bench-copy: $(BUILD)/bench/copy ## time planned copies on a GPU (DEVICE=cuda or vulkan)
	@$< $(DEVICE)
