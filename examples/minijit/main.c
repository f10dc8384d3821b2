/* minijit: a small two-tier JIT that shows how to use jitscope. See README.md. */
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "vm.h"

static const char usage[] =
    "usage: minijit [OPTION...] (FILE | -e PROGRAM)\n"
    "  --tier baseline|optimised  compile in that tier only\n"
    "  --cache BYTES              how much code to keep (default 4096)\n"
    "  --forever                  run the program again and again, until stopped\n"
    "  --stats                    at the end, say what the compiler and the cache did\n"
    "  --save-profile FILE        write the block counts and values that were seen\n"
    "  --load-profile FILE        start warm, from such a file\n"
    "  --write-image FILE         compile ahead of time, and do not run\n"
    "  --image FILE               run the program's code from such a file\n";

struct options {
    const char *file, *text, *tier, *save_profile, *load_profile, *write_image, *image;
    size_t cache_size;
    bool forever, stats;
};

static _Noreturn void fail_usage(const char *problem)
{
    fprintf(stderr, "minijit: %s\n%s", problem, usage);
    exit(2);
}

static size_t parse_size(const char *text)
{
    char *end;
    unsigned long size = strtoul(text, &end, 10);
    if (*end || size == 0 || size > 1UL << 26)
        fail_usage("--cache takes a number of bytes, from 1 to 67108864");
    return size;
}

static void take_option(struct options *options, int letter)
{
    switch (letter) {
    case 'e':
        options->text = optarg;
        break;
    case 't':
        if (strcmp(optarg, "baseline") != 0 && strcmp(optarg, "optimised") != 0)
            fail_usage("--tier takes baseline or optimised");
        options->tier = optarg;
        break;
    case 'c':
        options->cache_size = parse_size(optarg);
        break;
    case 'f':
        options->forever = true;
        break;
    case 's':
        options->stats = true;
        break;
    case 'S':
        options->save_profile = optarg;
        break;
    case 'L':
        options->load_profile = optarg;
        break;
    case 'w':
        options->write_image = optarg;
        break;
    case 'i':
        options->image = optarg;
        break;
    case 'h':
        fputs(usage, stdout);
        exit(0);
    default: /* getopt has said what is wrong */
        fputs(usage, stderr);
        exit(2);
    }
}

static struct options parse_options(int argc, char **argv)
{
    static const struct option known[] = {
        {"tier", required_argument, NULL, 't'},
        {"cache", required_argument, NULL, 'c'},
        {"forever", no_argument, NULL, 'f'},
        {"stats", no_argument, NULL, 's'},
        {"save-profile", required_argument, NULL, 'S'},
        {"load-profile", required_argument, NULL, 'L'},
        {"write-image", required_argument, NULL, 'w'},
        {"image", required_argument, NULL, 'i'},
        {"help", no_argument, NULL, 'h'},
        {NULL, 0, NULL, 0},
    };
    struct options options = {.tier = "", .cache_size = 4096};
    for (int letter; (letter = getopt_long(argc, argv, "e:h", known, NULL)) != -1;)
        take_option(&options, letter);
    if (argc - optind != (options.text ? 0 : 1))
        fail_usage("give one file, or -e and a program");
    options.file = options.text ? "eval" : argv[optind];
    return options;
}

static char *read_text(const char *path)
{
    enum {
        MAX_TEXT = 1 << 20
    };
    char *text = allocate(MAX_TEXT, 1);
    FILE *file = fopen(path, "rb");
    size_t size = file ? fread(text, 1, MAX_TEXT, file) : 0;
    if (!file || ferror(file))
        fail("cannot read %s: %s", path, strerror(errno));
    fclose(file);
    if (size == MAX_TEXT || memchr(text, '\0', size))
        fail("%s is not a program: it must be text, and under 1 MiB", path);
    text[size] = '\0';
    return text;
}

static void load_profile(struct vm *vm, const char *path)
{
    int error = jitscope_profiles_load(vm->scope, path);
    if (error < 0 && error != -ENOENT)
        fail("cannot use %s as a profile; run with JITSCOPE_LOG=stderr to see why", path);
    check(error, "read", path);
}

static void start(struct vm *vm, const struct options *options)
{
    /* Lines are kept even with no output on, for whoever attaches later. */
    struct jitscope_opts opts = {
        .size = sizeof opts, .name = "minijit", .detail = JITSCOPE_DETAIL_SRC};
    check(jitscope_open(&opts, &vm->scope), "start", "jitscope");
    report_opcodes(vm->scope);
    if (options->text)
        jitscope_add_source(vm->scope, options->file, options->text, strlen(options->text));

    vm->never_optimise = strcmp(options->tier, "baseline") == 0;
    vm->always_optimise = strcmp(options->tier, "optimised") == 0;
    vm->exact = options->save_profile != NULL;
    table_start(&vm->table);
    cache_start(&vm->cache, options->cache_size);
    runtime_start(vm);
    publish_counters(vm);
    profile_start(vm);
    if (options->load_profile)
        load_profile(vm, options->load_profile);
    if (options->image)
        image_load(vm, options->image);
}

static void stop(struct vm *vm, const struct options *options)
{
    if (options->stats)
        fprintf(stderr, "compiled=%u optimised=%u inlined=%u evicted=%u moved=%u\n",
                vm->stats.compiled, vm->stats.optimised, vm->stats.inlined, vm->stats.evicted,
                vm->stats.moved);
    if (options->save_profile)
        check(jitscope_export_file(vm->scope, "profraw", options->save_profile), "write",
              options->save_profile);
    jitscope_close(vm->scope);
    profile_stop(vm);
    cache_stop(&vm->cache);
    table_stop(&vm->table);
    free_program(&vm->program);
}

int main(int argc, char **argv)
{
    static struct vm vm;
    struct options options = parse_options(argc, argv);
    char *file_text = options.text ? NULL : read_text(options.file);
    parse_program(&vm.program, options.file, options.text ? options.text : file_text);

    start(&vm, &options);
    if (options.write_image) {
        image_write(&vm, options.write_image);
    } else {
        do
            run_main(&vm);
        while (options.forever);
    }
    stop(&vm, &options);
    free(file_text);
    return 0;
}
