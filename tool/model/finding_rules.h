/* Every finding: FINDING(kind, id, severity, whether all commands warn of it, effect, remedy).
 * The ids are part of lint's output, and docs/lint.md lists them. Included once for each use. */

/* ---- A dump's header ---- */

FINDING(BAD_HEADER, "bad-header", ERROR, true, "perf and samply refuse the file.",
        "Write the whole 40-byte header before any record.")
FINDING(TEXT_MANGLED, "text-mangled", ERROR, true, "No tool can read the file.",
        "Copy the original again, as a binary file.")
FINDING(VERSION, "version", ERROR, true, "perf inject refuses the whole file.",
        "Write version 1; the 2 in the specification's title is the document's revision.")
FINDING(FLAGS, "flags", ERROR, true, "perf inject refuses the whole file.",
        "Zero the header before filling it in; only bit 0 of its flags is defined.")
FINDING(HEADER_SIZE, "header-size", WARNING, false,
        "Older perf does not skip the extra bytes, and reads them as a record.",
        "Write a header of exactly 40 bytes.")
FINDING(MACHINE, "machine", WARNING, false,
        "perf ignores the field, but samply and jitscope disassemble for the wrong CPU.",
        "Write the ELF machine: 62 for x86-64, 183 for AArch64.")
FINDING(FILE_NAME, "file-name", WARNING, false,
        "perf finds only files named jit-PID.dump and perf-PID.map, with the pid of their process.",
        "Name the file after the process that writes it.")
FINDING(COUNTER_TIME, "counter-time", WARNING, false,
        "perf inject fails where the kernel gives no counter conversion, as in many virtual "
        "machines, and needs a recording made without -k.",
        "Clear the flags, and stamp records with CLOCK_MONOTONIC.")

/* ---- The run of records ---- */

FINDING(CUT_OFF, "cut-off", ERROR, true,
        "perf and samply stop here without a word, and newer code stays unnamed.",
        "Let the program exit by itself, or have its JIT write each record whole and unbuffered.")
FINDING(DAMAGED, "damaged", ERROR, true, "perf and samply lose everything from here on.",
        "The JIT must write each record whole, under a lock, and drop its buffer after a fork.")
FINDING(REPEATED_RECORD, "repeated-record", WARNING, false,
        "perf and samply load the same code twice.",
        "Flush before a fork, and give the child a dump of its own.")
FINDING(ZERO_TAIL, "zero-tail", NOTE, false,
        "A reader that follows the file stops at the zeros, and misses what is written later.",
        "Append records, or shrink the file when closing it.")
FINDING(AFTER_CLOSE, "after-close", ERROR, false,
        "perf stops at any record with no body. samply stops at a close record, and forgets the "
        "file's code from then on.",
        "Write a close record last, or never.")
FINDING(UNKNOWN_RECORD, "unknown-record", WARNING, false, "perf prints a warning for each one.",
        "Carry extensions in a line table with no entries, which perf and samply skip silently.")
FINDING(BAD_EXTENSION, "bad-extension", WARNING, true,
        "jitscope ignores the record; perf and samply always do.",
        "Read the file with a jitscope as new as the library that wrote it.")
FINDING(TIME_ORDER, "time-order", WARNING, false,
        "samply applies records in file order, so it names this code too late.",
        "Take the time under the lock that orders the writes.")
FINDING(WRONG_CLOCK, "wrong-clock", ERROR, false,
        "A load explains only later samples, so perf and samply name the wrong code or none.",
        "Stamp records with nanoseconds of CLOCK_MONOTONIC, before the code can run.")

/* ---- Loads and moves ---- */

FINDING(WIDE_TID, "wide-tid", ERROR, true,
        "perf and samply read every later field from the wrong place, and name nothing.",
        "Declare pid and tid as 32-bit fields.")
FINDING(PADDED_LOAD, "padded-load", WARNING, false,
        "perf takes the code from the record's end, so its disassembly is shifted garbage.",
        "Never pad a load record.")
FINDING(MISSING_CODE, "missing-code", ERROR, false,
        "perf reads the code from outside the record, and samply cannot parse it.",
        "Write code_size bytes of code after the name.")
FINDING(EMPTY_RANGE, "empty-range", WARNING, false,
        "perf matches at most the start address, and samply nothing.", "Leave out empty code.")
FINDING(WRAPPING_RANGE, "wrapping-range", ERROR, true, "No address matches it.",
        "Write the code's true start and size.")
FINDING(VMA, "vma", NOTE, false, "perf and samply ignore vma; other readers may not.",
        "Set vma to code_addr.")
FINDING(WRONG_PID, "wrong-pid", ERROR, false,
        "perf gives the code to the process that the record names.",
        "After a fork, open a new dump and write the child's pid.")
FINDING(REPEATED_INDEX, "repeated-index", ERROR, false,
        "perf inject overwrites the earlier function's file, and both get the later name.",
        "Give each load a code_index of its own.")
FINDING(EQUAL_CODE, "equal-code", NOTE, false,
        "Some perf releases of 2025 hash only the code into the build id, and confuse the two.",
        "Record with perf record -B, or use a perf that also hashes the name.")
FINDING(NAME_ENCODING, "name-encoding", WARNING, false, "samply shows an empty name.",
        "Write names as UTF-8.")
FINDING(LONG_NAME, "long-name", WARNING, true, "jitscope leaves the code out.",
        "Cut names to 1 MiB or less.")
FINDING(UNKNOWN_MOVE, "unknown-move", ERROR, true,
        "perf looks for a file that it never wrote, and the moved code has no name.",
        "Give a move the code_index of a load in the same dump, or write it as a new load.")

/* ---- Line tables ---- */

FINDING(LINES_BATCHED, "lines-batched", ERROR, false,
        "perf and samply give a table to the next load whatever its address, so lines are lost "
        "or wrong.",
        "Write each table just before its load, with no other thread's records between.")
FINDING(LINES_BIAS, "lines-bias", WARNING, false,
        "perf 5.8 and later, and samply, show each line that many bytes late, or no line.",
        "Write true addresses.")
FINDING(LINES_UNSORTED, "lines-unsorted", ERROR, false,
        "samply's search and perf's deltas both give wrong lines.", "Sort the entries by address.")
FINDING(LINES_NO_END, "lines-no-end", WARNING, false,
        "perf ends the table at its last entry, whose line therefore covers no code.",
        "Repeat the last line in an entry at code_addr + code_size.")
FINDING(LINES_OUTSIDE, "lines-outside", WARNING, false,
        "perf and samply may give the line to other code, or drop the table.",
        "Keep entries between code_addr and code_addr + code_size.")
FINDING(LINES_SAME_FILE, "lines-same-file", WARNING, false,
        "perf 6.1 and samply show a file whose name is the byte 0xff.",
        "Write the file's name in every entry.")
FINDING(LINES_JUNK_NAMES, "lines-junk-names", ERROR, false,
        "perf and samply show junk, and after a NUL in a name they read wild addresses.",
        "Write each file's name as text with one NUL. Node 18 to 24 have this fault.")
FINDING(LINES_MALFORMED, "lines-malformed", ERROR, false,
        "perf reads past the record, and may crash.",
        "Make the count match the entries, each 16 bytes and a NUL-ended name, unpadded.")

/* ---- Unwinding records ---- */

FINDING(UNWIND_MALFORMED, "unwind-malformed", ERROR, false, "perf's stacks break at this code.",
        "Write one record before the load: an .eh_frame, then its header, with their true sizes.")
FINDING(UNWIND_ORDER, "unwind-order", ERROR, false, "perf's stacks break at this code.",
        "Write the .eh_frame first and its header last, although the specification says otherwise.")
FINDING(UNWIND_UNMAPPED, "unwind-unmapped", ERROR, false,
        "perf's unwinder cannot read the tables, and the stack is wrong.",
        "Set mapped_size to at least the data's size.")
FINDING(UNWIND_POINTERS, "unwind-pointers", ERROR, false,
        "perf finds no rule for the code, and its stacks break there.",
        "Make pointers relative, as if the .eh_frame followed the code at a multiple of 8 bytes.")
FINDING(UNWIND_OVERLAP, "unwind-overlap", WARNING, false,
        "perf maps the tables after the code. An earlier function there loses its name; a later "
        "one takes away the unwinding.",
        "Leave room for the tables after each function, or leave out the record.")

/* ---- Maps ---- */

FINDING(BAD_LINE, "bad-line", ERROR, true, "perf reads such a line as zeros, and samply drops it.",
        "Write START SIZE NAME with hexadecimal numbers, and replace line breaks in names.")
FINDING(NO_NEWLINE, "no-newline", WARNING, true, "perf drops the name's last character.",
        "Write each line whole, with its line feed.")
FINDING(SHORT_NAME, "short-name", ERROR, false, "perf drops the line without a word.",
        "Pad names to at least 3 bytes.")
FINDING(SPACING, "spacing", WARNING, false, "samply drops the line.",
        "Start the line with its address, and put one space after each number.")
FINDING(CARRIAGE_RETURN, "carriage-return", WARNING, false,
        "perf keeps the carriage return in the name, and never ends a line at one.",
        "End lines with a line feed alone.")
FINDING(INVALID_UTF8, "invalid-utf8", ERROR, false, "samply ignores the whole file.",
        "Write names as UTF-8, and escape other bytes.")
FINDING(CONTROL_CHARACTER, "control-character", WARNING, false,
        "perf prints it to the terminal as it is, and ends the name at a NUL.",
        "Replace control characters in names.")
FINDING(ENCODING, "encoding", ERROR, false,
        "perf and samply lose the first line after a byte-order mark, and every line of UTF-16.",
        "Save the file as UTF-8 with no byte-order mark.")
FINDING(COMMENT, "comment", WARNING, false, "perf reads it as a symbol at address 0.",
        "Leave out comments; the format has none.")
FINDING(NUL_BYTES, "nul-bytes", WARNING, false, "perf and samply lose a line that follows them.",
        "Open the map with O_APPEND, and neither truncate nor extend it while it is in use.")
FINDING(OVERLAP, "overlap", NOTE, false,
        "A map has no times. perf picks either name, by the shape of its tree; samply drops the "
        "whole earlier line; jitscope takes the later line where they overlap.",
        "Write a jitdump if addresses are reused.")

/* ---- Recordings ---- */

FINDING(UNREADABLE, "unreadable", ERROR, false, "Its code has no names in any tool.",
        "Make it readable, or replace it with the file that the JIT wrote.")
FINDING(SAMPLES_DAMAGED, "samples-damaged", ERROR, false, "perf may refuse the whole recording.",
        "Stop the recorder with Ctrl-C, not with a kill, and copy its file whole.")
FINDING(NO_MARKER, "no-marker", ERROR, false,
        "perf inject and samply never open the dump, and say nothing.",
        "Map the dump with PROT_READ | PROT_EXEC, on a file system without noexec, and keep the "
        "mapping.")
FINDING(MISSING_DUMP, "missing-dump", ERROR, false,
        "perf inject fails with no message, and the dump's code has no names.",
        "Copy the dump into the recording's folder.")
FINDING(MARKER_PID, "marker-pid", WARNING, false,
        "perf inject ignores the dump once the process has exited, as it must ask /proc for the "
        "pid in a namespace.",
        "Use jitscope report, or run perf inject while the process lives.")
FINDING(SAMPLE_CLOCK, "sample-clock", ERROR, false,
        "perf inject refuses the recording, and jitscope can only estimate when code was loaded.",
        "Record with perf record -k mono, or with jitscope record.")
FINDING(CLOCK_MISMATCH, "clock-mismatch", ERROR, false,
        "perf converts the times as counter ticks, or fails, and names nothing.",
        "Clear bit 0 of the header's flags.")
FINDING(MAP_UNUSED, "map-unused", WARNING, false,
        "perf uses a map only for anonymous memory, so it does not name this code.",
        "Write a jitdump. For .NET, set DOTNET_EnableWriteXorExecute=0.")
FINDING(MAP_HIDDEN, "map-hidden", WARNING, false,
        "perf inject drops the anonymous mappings of a process with a dump, and with them the "
        "map's names.",
        "Report all the process's code in dumps.")
FINDING(MAP_STALE, "map-stale", WARNING, false,
        "perf takes its names on trust, though they may be those of an earlier process.",
        "Delete old maps, and truncate a map that is older than the process.")
