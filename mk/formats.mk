# `make bench-scale PARTS=growth` runs one part. These need `scripts/install-packages bench`.

READING_BENCHES := $(BUILD)/bench/large_input $(BUILD)/bench/read_once

.PHONY: bench-snapshot bench-scale
bench-snapshot: $(PROGRAM) $(READING_BENCHES) ## time reading snapshots against Python's pickle.load
	@bench/snapshot-speed $(BUILD) $(sort $(wildcard traces/samples/*.pickle.xz))

bench-scale: $(PROGRAM) $(READING_BENCHES) ## check time and memory on very large traces
	@bench/scale $(abspath $(BUILD)) $(PARTS)
