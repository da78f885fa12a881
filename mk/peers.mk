# Comparisons with other allocators. `make bench-peers VMA_INCLUDE=DIR` names VMA's header's folder.

VMA_INCLUDE ?= /usr/include /usr/local/include $(CONDA_PREFIX)/include
VMA_HEADER := $(firstword $(wildcard $(foreach folder,$(VMA_INCLUDE),\
                                               $(folder)/vk_mem_alloc.h $(folder)/vma/vk_mem_alloc.h)))
ARENA := $(BUILD)/bench/arena$(if $(VMA_HEADER),-vma)
ARENA_OBJECTS := $(call objects_of,bench/peers/arena.c bench/peers/script.c)

.PHONY: bench-peers
bench-peers: all $(ARENA) $(BUILD)/bench/caching ## compare tlsf, paged and caching with the peers at hand
	@$(if $(VMA_HEADER),,echo 'skipped: VMA (no vk_mem_alloc.h in $(VMA_INCLUDE); set VMA_INCLUDE)')
	@bench/peers/run $(BUILD) $(ARENA) $(BENCH_TRACES)

$(BUILD)/obj/bench/peers/vma.o: bench/peers/vma.cpp bench/peers/contender.h $(VMA_HEADER)
	@mkdir -p $(@D)
	@echo "  CXX  $<"
	@$(CXX) -std=c++17 -I. -isystem $(dir $(VMA_HEADER)) -fPIC -fvisibility=hidden $(CFLAGS) -c $< -o $@

$(BUILD)/bench/arena-vma: $(BUILD)/obj/bench/peers/vma.o
$(BUILD)/bench/arena $(BUILD)/bench/arena-vma: $(ARENA_OBJECTS) $(LIBRARY)
	@mkdir -p $(@D)
	@$(LINK) $^ $(LIBRARIES) $(if $(filter %-vma,$@),-lstdc++) -o $@
