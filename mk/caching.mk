# The figures in docs/caching.md and docs/oom.md.

PYTORCH_SAMPLES = $(sort $(wildcard traces/samples/*.pickle.xz))
CACHING_RACE := $(call objects_of,bench/peers/caching.c bench/peers/script.c)
BUNDLED_SCRIPTS += bench/caching-vs-pytorch bench/peers/pytorch.cpp bench/peers/contender.h \
                   bench/tune-on-gpu

.PHONY: bench-caching bench-prediction bench-tune
bench-caching: $(BUILD)/bench/caching ## race the caching policy against PyTorch's own allocator
	@bench/caching-vs-pytorch $< $(PYTORCH_SAMPLES)

$(BUILD)/bench/caching: $(CACHING_RACE) $(LIBRARY)
	@mkdir -p $(@D)
	@$(LINK) $^ $(LIBRARIES) -o $@

bench-prediction: $(PROGRAM) ## predict PyTorch's real runs under other settings from the samples
	@bench/prediction $(PROGRAM)

bench-tune: $(PROGRAM) ## time tune on a recording of 100,000 entries
	@bash -c 'time $(PROGRAM) tune traces/samples/llama_generate.pickle.xz --capacity 1400MiB'
