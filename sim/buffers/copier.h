/* The observer that carries out resize copies, and with --check proves that they lose nothing. */
#ifndef SIM_BUFFERS_COPIER_H
#define SIM_BUFFERS_COPIER_H

#include "sim/buffers/contents.h"

struct copier {
    struct observer observer;
    size_t next_operation;
    bool checks_contents;
    struct contents contents;
};

/* Contents can be checked only on a device that holds data. */
void copier_init(struct copier *copier, bool checks_contents);

#endif
