#include "fuzz/harness/dossier.h"

#include <errno.h>
#include <string.h>

#include "base/output.h"

allocsim_status dossier_save(const struct dossier *dossier, const char *path,
                             struct allocsim_error *error)
{
    const struct scenario *scenario = &dossier->scenario;
    struct output output;

    TRY(output_open(&output, path, error));
    fwrite(dossier, sizeof *dossier, 1, output.file);
    if (scenario->steps.count)
        fwrite(scenario->steps.items, sizeof(struct step), scenario->steps.count, output.file);
    return output_close(&output, ALLOCSIM_OK, error);
}

static bool read_whole(struct dossier *dossier, FILE *file)
{
    struct scenario *scenario = &dossier->scenario;
    bool whole = fread(dossier, sizeof *dossier, 1, file) == 1;
    size_t count = whole ? scenario->steps.count : 0;

    memset(&scenario->steps, 0, sizeof scenario->steps);
    scenario->device.name = NULL;
    scenario->device.refused_calls = dossier->refused_calls;
    if (ARRAY_RESERVE(&scenario->steps, count + 1) != ALLOCSIM_OK)
        return false;
    scenario->steps.count = fread(scenario->steps.items, sizeof(struct step), count, file);
    return whole && scenario->steps.count == count;
}

allocsim_status dossier_load(struct dossier *dossier, const char *path,
                             struct allocsim_error *error)
{
    FILE *file = fopen(path, "rbe");

    if (!file)
        return FAIL(error, ALLOCSIM_SYSTEM_ERROR, "%s: %s", path, strerror(errno));
    scenario_free(&dossier->scenario);

    bool whole = read_whole(dossier, file);
    fclose(file);
    return whole ? ALLOCSIM_OK : FAIL(error, ALLOCSIM_SYSTEM_ERROR, "%s is cut short", path);
}
