#include "cmd/commands.h"

#include "base/message.h"

int cmd_report(int argc, char **argv)
{
    (void)argc;
    return message_fail("%s is not written yet", argv[0]);
}
