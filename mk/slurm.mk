.PHONY: test-slurm
test-slurm: $(PROGRAM) ## run the job-array scripts on a private one-node Slurm
	@scripts/install-packages slurm
	@BUILD=$(abspath $(BUILD)) tests/run tests/slurm/test_slurm.sh
