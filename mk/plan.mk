# The offline planner's tests and benchmark.

$(BUILD)/tests/test_planner: $(call objects_of,fuzz/targets/planner.c fuzz/models/packing.c)
