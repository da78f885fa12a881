/* PyTorch's memory snapshots, as torch.cuda.memory._dump_snapshot writes them. */
#ifndef TRACES_SNAPSHOT_SNAPSHOT_H
#define TRACES_SNAPSHOT_SNAPSHOT_H

#include "traces/reader.h"

extern const struct reader snapshot_reader;

#endif
