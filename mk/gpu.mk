# What the real devices need for their tests.

CUDA_HOME ?= /usr/local/cuda
CUDA_HEADERS := $(addprefix -isystem ,$(wildcard $(CUDA_HOME)/include \
                                                 $(CUDA_HOME)/extras/CUPTI/include))
STAND_IN := $(BUILD)/stand-in/libcuda.so.1

test-needs: $(STAND_IN)

$(STAND_IN): $(call objects_of,$(wildcard tests/stand_in/*.c) base/map.c base/hash.c base/clock.c)
	@mkdir -p $(@D)
	@$(LINK) -shared -Wl,-soname,$(@F) $^ -o $@

$(BUILD)/obj/tests/test_cuda_declarations.o: CPPFLAGS += $(CUDA_HEADERS)
