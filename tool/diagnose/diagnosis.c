#include "diagnose/diagnosis.h"

#include <inttypes.h>
#include <string.h>

#include "base/message.h"

const char *diagnosis_folder(const struct diagnosis *diagnosis)
{
    const char *folder = diagnosis->evidence.source->folder;
    return folder && strcmp(folder, ".") != 0 ? folder : "the working folder";
}

void diagnosis_tell(const struct diagnosis *diagnosis, uint64_t count, const char *text)
{
    const char *label = diagnosis->label;
    if (count * 100 < diagnosis->evidence.profile->samples.count)
        return;
    message_note("%" PRIu64 " %s%ssample%s (%.1f%%) %s", count, label, *label ? " " : "",
                 count == 1 ? "" : "s",
                 100 * (double)count / (double)diagnosis->evidence.profile->samples.count, text);
}
