# The simulated CUDA runtime. One library holds it all. Beside it lie empty ones under the names of
# CUDA's, which it loads with itself, so that whatever asks for CUDA afterwards gets them.

RUNTIME_FOLDER := $(BUILD)/runtime
RUNTIME_SONAME := liballocsim-cuda.so.0
RUNTIME_OBJECTS := $(call objects_of,$(wildcard sim/runtime/*.c))
CUDA_NAMES := libcudart.so.11.0 libcudart.so.12 libcudart.so.13 libcudart.so libcuda.so.1 \
              libcuda.so libnvidia-ml.so.1
RUNTIME_FILES := $(addprefix $(RUNTIME_FOLDER)/,$(RUNTIME_SONAME) liballocsim-cuda.so $(CUDA_NAMES))

INSTALLED_HELPERS += $(RUNTIME_FILES)
INSTALLED_DATA += include/allocsim_cuda.h scripts/get-rmm

all test-needs: $(RUNTIME_FILES)

# LeakSanitizer 14 crashes on the thread-local data of a library that is loaded late.
$(RUNTIME_OBJECTS) $(BUILD)/obj/tests/rig/tracing.o: override CPPFLAGS += \
    $(if $(SANITIZE),-ftls-model=initial-exec)

link_beside = $(LINK) -shared -Wl,--no-as-needed,--disable-new-dtags,-rpath,'$$ORIGIN',-soname,$(1)

# The libraries need each other, so the empty ones are linked with a mere name.
$(BUILD)/obj/sim/runtime/name.so: | $(AFTER_DEPS)
	@mkdir -p $(@D)
	@$(call link_beside,$(RUNTIME_SONAME)) -x c /dev/null -o $@

# What was linked with libcudart wants a symbol version of the library's own name.
$(addprefix $(RUNTIME_FOLDER)/,$(CUDA_NAMES)): $(BUILD)/obj/sim/runtime/name.so
	@mkdir -p $(@D)
	@echo '$(subst -,_,$(@F)) {};' >$(<D)/$(@F).map
	@$(call link_beside,$(@F)) -Wl,--version-script,$(<D)/$(@F).map $< -o $@

$(RUNTIME_FOLDER)/$(RUNTIME_SONAME): $(RUNTIME_OBJECTS) \
        $(call objects_of,$(addprefix base/,error.c pool.c text.c tree.c)) \
        $(addprefix $(RUNTIME_FOLDER)/,$(CUDA_NAMES))
	@echo "  LINK $@"
	@$(call link_beside,$(@F)) $^ -Wl,--as-needed -ldl -lpthread -lm -o $@

# For -lallocsim-cuda. A linker's script, since it can be copied where a link cannot.
$(RUNTIME_FOLDER)/liballocsim-cuda.so: $(RUNTIME_FOLDER)/$(RUNTIME_SONAME)
	@echo 'INPUT($(RUNTIME_SONAME))' >$@

$(BUILD)/tests/plugins/pointers.so: include/allocsim_cuda.h $(RUNTIME_FILES)
$(BUILD)/tests/plugins/pointers.so: private PLUGIN_LIBRARIES = \
    -L$(RUNTIME_FOLDER) -lallocsim-cuda -Wl,-rpath,'$$ORIGIN/../../runtime'

.PHONY: test-rmm
test-rmm: all ## run RMM's own pool and arena, from conda-forge, on the simulated runtime
	@BUILD=$(abspath $(BUILD)) tests/run tests/rmm/test_rmm.sh

$(BUILD)/tests/rmm_faults: tests/gpu/rmm_faults.cpp examples/rmm.hpp
	@mkdir -p $(@D)
	@$(CXX) -std=c++17 -O1 -g -DNDEBUG -fsanitize=thread -static-libtsan -I. -Iinclude \
	    $$(scripts/get-rmm $(BUILD)/rmm) $< -L$(CUDA_HOME)/lib64 -lcudart -o $@

# ThreadSanitizer cannot start among the random addresses of a new kernel.
.PHONY: rmm-faults
rmm-faults: $(BUILD)/tests/rmm_faults ## show the faults of docs/runtime.md in RMM, on a GPU
	@LD_LIBRARY_PATH=$(CUDA_HOME)/lib64 TSAN_OPTIONS=exitcode=0 setarch -R $<
