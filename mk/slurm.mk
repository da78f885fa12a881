.PHONY: test-slurm
test-slurm: all ## run the job-array scripts on a private one-node Slurm
	@scripts/install-packages slurm fuzz
	@BUILD=$(abspath $(BUILD)) tests/run tests/slurm/test_slurm.sh
