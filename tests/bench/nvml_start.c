/* The least that any program pays for NVML: its start, the first GPU's handle, and the end. */
#include "node/nvml_api.h"

#include <dlfcn.h>
#include <stddef.h>

int main(void)
{
    int (*start)(void) = NULL;
    int (*handle)(unsigned, ml_device *) = NULL;
    ml_device device;
    void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
    if (!library)
        return 1;
    *(void **)&start = dlsym(library, "nvmlInit_v2");
    *(void **)&handle = dlsym(library, "nvmlDeviceGetHandleByIndex_v2");
    return !start || !handle || start() != ML_SUCCESS || handle(0, &device) != ML_SUCCESS;
}
