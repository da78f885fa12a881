# `make bench-scaling POLICIES=./mine.so` measures other policies than the built-in ones.

.PHONY: bench-scaling
bench-scaling: $(BUILD)/bench/scaling ## compare each policy's cost at 1,000 and 100,000 live blocks
	@$< $(POLICIES)

$(BUILD)/bench/%: $(BUILD)/obj/bench/%.o $(LIBRARY)
	@mkdir -p $(@D)
	@$(LINK) $^ $(LIBRARIES) -o $@
