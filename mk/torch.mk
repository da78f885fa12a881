# What `-p torch:prefix=DIR` needs at run time, and its tests. Building needs no PyTorch.

RESTART_LIBRARY := $(BUILD)/runtime/liballocsim-restart.so

INSTALLED_HELPERS += $(RESTART_LIBRARY)
INSTALLED_DATA += $(wildcard $(addprefix frameworks/pytorch/compiled/,build bridge.* cuda/*)) \
                  scripts/get-pytorch

all test-needs: $(RESTART_LIBRARY)

# An exception passes through its `new`.
$(BUILD)/obj/integrations/restart/restart.o: override CPPFLAGS += -fexceptions

$(RESTART_LIBRARY): $(call objects_of,integrations/restart/restart.c base/array.c) \
                    $(BUILD)/runtime/liballocsim-cuda.so.0
	@echo "  LINK $@"
	@$(call link_beside,$(@F)) $^ -Wl,--as-needed -ldl -lpthread -o $@

$(BUILD)/tests/torch/advice: $(BUILD)/obj/tests/torch/advice.o $(TEST_SUPPORT) $(LIBRARY)
	@mkdir -p $(@D)
	@$(LINK) $^ $(LIBRARIES) -lcmocka -o $@

.PHONY: test-torch test-torch-releases
test-torch: all $(BUILD)/tests/torch/advice $(if $(CAN_GET_PYTORCH),$(PYTORCH_HEADER)) ## test the policy torch, and the model against it
	@BUILD=$(abspath $(BUILD)) PYTORCH=$(abspath $(PYTORCH)) tests/run tests/torch/test_torch.sh

test-torch-releases: ## the same on every release that scripts/get-pytorch knows
	@for release in $$(scripts/get-pytorch --list); do \
	    $(MAKE) test-torch PYTORCH=$(BUILD)/pytorch/$$release || exit; done

.PHONY: bench-torch
bench-torch: all ## fuzz six releases of PyTorch, for two hours
	@bench/torch-fuzzing $(PROGRAM) $(BUILD)/pytorch $(MINUTES)

BUNDLED_SCRIPTS += tests/gpu/pytorch_faults.py

.PHONY: torch-faults old-torch-faults
torch-faults: ## show the newest faults of docs/torch.md in the installed PyTorch, on a GPU
	@python3 tests/gpu/pytorch_faults.py

$(BUILD)/tests/torch_faults_program: private override LDFLAGS += -rdynamic

old-torch-faults: $(BUILD)/tests/torch_faults_program ## show the others in PYTORCH=FOLDER, on a GPU
	@built=$$(frameworks/pytorch/compiled/build $(PYTORCH)) || { echo "$$built"; exit 2; }; \
	for fault in $$($<); do \
	    printf '%s: ' $$fault && $< "$${built#* * * }" $$fault || echo "exit status $$?"; \
	done
