# The offline planner's tests and benchmark.

$(BUILD)/tests/test_planner: $(call objects_of,fuzz/targets/planner.c fuzz/models/packing.c)

# `make bench-plan PARTS='fit large'` runs some of it.
.PHONY: bench-plan
bench-plan: $(PROGRAM) $(BUILD)/bench/plan_problem ## measure the planner against its goals
	@bench/plan $^ $(PARTS)

$(BUILD)/bench/plan_problem: $(BUILD)/obj/bench/plan_problem.o $(LIBRARY)
	@mkdir -p $(@D)
	@$(LINK) $^ $(LIBRARIES) -o $@
