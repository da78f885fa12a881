# Each fuzz/targets/NAME.c is a target under both engines; fuzz/targets/target.h says more.
# `make fuzz TARGETS=options ENGINES=libfuzzer TIME=10` narrows any of the goals here.

FUZZ := $(BUILD)/fuzz
TARGETS ?= $(basename $(notdir $(wildcard fuzz/targets/*.c)))
ENGINES ?= libfuzzer afl
TIME ?= 60

# Real devices are never fuzzed, and come from the plain library.
FUZZED_SOURCES := $(filter-out sim/devices/cuda/% sim/devices/vulkan/%, \
                    $(call sources_in,base traces allocators sim $(wildcard fuzz/harness fuzz/models)))

define engine_rules
$(FUZZ)/$(1)/obj/%.o: %.c | $(AFTER_DEPS)
	@mkdir -p $$(@D)
	@echo "  CC   $$< ($(1))"
	@fuzz/engine compile $(1) -x c $(LANGUAGE) -MMD -MP -c $$< -o $$@

$(FUZZ)/$(1)/instrumented.a: $(FUZZED_SOURCES:%.c=$(FUZZ)/$(1)/obj/%.o)
	@rm -f $$@
	@$(AR) rcsT $$@ $$^

$(TARGETS:%=$(FUZZ)/$(1)/%): $(FUZZ)/$(1)/%: $(FUZZ)/$(1)/obj/fuzz/targets/%.o \
        $(BUILD)/obj/fuzz/programs/entry.o $(FUZZ)/$(1)/instrumented.a $(LIBRARY)
	@echo "  LINK $$@"
	@fuzz/engine link $(1) -Wl,--start-group $$^ -Wl,--end-group $$(LIBRARIES) -o $$@

$(TARGETS:%=fuzz-$(1)-%): fuzz-$(1)-%: $(FUZZ)/$(1)/% $(FUZZ)/libfuzzer/%
	@fuzz/campaign fuzz $(FUZZ) $$* $(1) $(TIME)
endef
$(foreach engine,libfuzzer afl coverage,$(eval $(call engine_rules,$(engine))))

.PHONY: fuzz fuzz-replay
fuzz: $(foreach engine,$(ENGINES),$(TARGETS:%=fuzz-$(engine)-%)) ## fuzz every target under both engines, for TIME seconds each

fuzz-replay: $(TARGETS:%=fuzz-replay-%) ## run the committed corpus and past findings
$(TARGETS:%=fuzz-replay-%): fuzz-replay-%: $(FUZZ)/libfuzzer/%
	@fuzz/campaign replay $(FUZZ) $*

-include $(shell find $(FUZZ) -name runs -prune -o -name inputs -prune -o -name '*.d' -print 2>/dev/null)
