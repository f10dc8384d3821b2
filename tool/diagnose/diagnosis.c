#include "diagnose/diagnosis.h"

#include <inttypes.h>
#include <string.h>

#include "base/message.h"

const char *diagnosis_folder(const struct diagnosis *diagnosis)
{
    const char *folder = diagnosis->evidence.source->folder;
    return folder && strcmp(folder, ".") != 0 ? folder : "the working folder";
}

const char *diagnosis_recorder_advice(const struct diagnosis *diagnosis,
                                      const struct runtime *runtime)
{
    static const char ours[] = "jitscope record ";
    const struct profile *profile = diagnosis->evidence.profile;
    const char *command = profile->command;
    if (!runtime->settings[0].variable)
        return "";
    if (!command || strncmp(command, ours, strlen(ours)) != 0)
        return "; or start it under `jitscope record`";
    if (strstr(command, " --no-env"))
        return "; or leave out --no-env";
    bool was_launched = profile->processes.count && profile->processes.items[0].start_time;
    bool had_switches = !runtime_is_read(runtime) || strstr(command, " --switches") ||
                        (strstr(command, " --call-graph") && !strstr(command, "auto"));
    if (was_launched)
        return had_switches ? "" : "; or add --switches";
    return runtime_is_read(runtime) ? "; or record its command with --switches, in place of -p"
                                    : "; or record its command, in place of -p";
}

void diagnosis_tell(const struct diagnosis *diagnosis, uint64_t count, const char *text)
{
    const char *label = diagnosis->label;
    if (count * 100 < diagnosis->evidence.profile->samples.count)
        return;
    message_note("%s%s%" PRIu64 " sample%s (%.1f%%) %s", label, *label ? ": " : "", count,
                 count == 1 ? "" : "s",
                 100 * (double)count / (double)diagnosis->evidence.profile->samples.count, text);
}
