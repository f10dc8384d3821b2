/* Each takes its own name as argv[0], and returns the exit status. */
#ifndef TOOL_CMD_COMMANDS_H
#define TOOL_CMD_COMMANDS_H

int cmd_record(int argc, char **argv);
int cmd_report(int argc, char **argv);
int cmd_annotate(int argc, char **argv);
int cmd_events(int argc, char **argv);
int cmd_export(int argc, char **argv);
int cmd_diff(int argc, char **argv);
int cmd_list(int argc, char **argv);
int cmd_lint(int argc, char **argv);
int cmd_top(int argc, char **argv);
int cmd_counters(int argc, char **argv);

#endif
