# This project's own regression gate: the samples through every policy, against committed results.

BASELINE := tests/baseline.jsonl
GATE_RUNS = $(PROGRAM) replay --json $(BENCH_TRACES) >$(BUILD)/gate.jsonl
GATED_KEYS := trace, policy, failures, allocs, peak_footprint, peak_reserved, peak_allocated, \
              device_allocs, device_frees, syncs, fence_waits, page_moves, pairing_key

.PHONY: gate baseline
gate: $(PROGRAM) ## fail if a policy does worse on the samples than tests/baseline.jsonl says
	@$(GATE_RUNS)
	$(PROGRAM) diff $(BASELINE) $(BUILD)/gate.jsonl

baseline: $(PROGRAM) ## accept the present results as the baseline
	@$(GATE_RUNS)
	jq -c '{$(GATED_KEYS)}' $(BUILD)/gate.jsonl >$(BASELINE)
