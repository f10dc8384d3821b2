#include "cmd/commands.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/args.h"
#include "base/clock.h"
#include "base/message.h"
#include "cmd/interval.h"
#include "live/live.h"
#include "ui/counters.h"
#include "ui/metrics_server.h"

#define CHECK_NANOSECONDS 250000000

static const char help[] =
    "Usage: jitscope counters -p PID[,PID...] [OPTION...]\n"
    "Prints or serves the counters of running processes that embed the library.\n"
    "\n"
    "  -p, --pid PID,...         the processes; may be given more than once\n"
    "      --format FORMAT       table (default), csv, json or openmetrics\n"
    "  -i, --interval SECONDS    print again and again, with rates, until Ctrl-C\n"
    "  -n, --count TIMES         stop after this many; the interval is 1 s unless given\n"
    "      --listen [HOST:]PORT  serve /metrics for Prometheus; HOST is 127.0.0.1 unless given\n"
    "\n"
    "Examples:\n"
    "  jitscope counters -p 4242 -i 500ms --format csv > counters.csv\n"
    "  jitscope counters -p 4242,4243 --listen 9464\n";

enum format {
    FORMAT_TABLE,
    FORMAT_CSV,
    FORMAT_JSON,
    FORMAT_OPENMETRICS
};

struct watched {
    pid_t pid;
    struct live *live;
    bool ended;
};

struct request {
    VEC(struct watched) processes;
    enum format format;
    bool has_format;
    double interval;
    int64_t count; /* 0 has no end */
    const char *listen;
};

static void add_pids(const struct args *args, struct request *request)
{
    for (char *rest = optarg; rest;) {
        optarg = strsep(&rest, ",");
        pid_t pid = args_pid(args);
        bool known = false;
        for (size_t i = 0; i < request->processes.count; i++)
            known |= request->processes.items[i].pid == pid;
        if (!known)
            *vec_push(&request->processes) = (struct watched){.pid = pid};
    }
}

static void parse(int argc, char **argv, struct request *request)
{
    static const char *const formats[] = {"table", "csv", "json", "openmetrics"};
    static const struct option options[] = {
        {"pid", required_argument, NULL, 'p'},      {"format", required_argument, NULL, 'f'},
        {"interval", required_argument, NULL, 'i'}, {"count", required_argument, NULL, 'n'},
        {"listen", required_argument, NULL, 'l'},   {0},
    };
    const struct args args = {argc, argv, help, "p:i:n:", options};
    for (int option; (option = args_next(&args)) != -1;) {
        request->has_format |= option == 'f';
        if (option == 'p')
            add_pids(&args, request);
        else if (option == 'f')
            request->format =
                (enum format)args_choice(&args, "--format", formats, COUNT_OF(formats));
        else if (option == 'i')
            request->interval = args_seconds(&args, "-i");
        else if (option == 'n')
            request->count = args_integer(&args, "-n", 1, INT64_MAX);
        else
            request->listen = optarg;
    }
    if (request->processes.count > 0) /* or else that is the mistake to name */
        args_operands(&args, 0, 0, "");
}

static const char *find_mistake(const struct request *request)
{
    bool other_format = request->has_format && request->format != FORMAT_OPENMETRICS;
    if (request->processes.count == 0)
        return "say which process: -p PID";
    if (request->listen && (other_format || request->interval > 0 || request->count))
        return "--listen serves OpenMetrics when asked, so it takes no other format, -i or -n";
    if (request->listen && !metrics_address_is_valid(request->listen))
        return "--listen takes PORT or HOST:PORT, such as 9464 or 0.0.0.0:9464";
    return NULL;
}

/* Gives the number of processes that still run. */
static size_t read_all(struct request *request, struct readings *readings)
{
    size_t running = 0;
    for (size_t i = 0; i < request->processes.count; i++) {
        struct watched *process = &request->processes.items[i];
        if (process->ended)
            continue;
        process->ended = !live_read_counters(process->live, readings);
        if (process->ended)
            message_note("process %d has ended", process->pid);
        running += !process->ended;
    }
    return running;
}

static void print(enum format format, const struct readings *readings, bool first)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    double time = (double)now.tv_sec + (double)now.tv_nsec / 1e9;
    if (format == FORMAT_TABLE) {
        if (!first)
            putchar('\n');
        counters_write_table(stdout, readings);
    } else if (format == FORMAT_CSV) {
        if (first)
            counters_write_csv_header(stdout);
        counters_write_csv(stdout, readings, time);
    } else if (format == FORMAT_JSON) {
        counters_write_json(stdout, readings, time);
    } else {
        counters_write_openmetrics(stdout, readings);
    }
}

static int print_repeatedly(struct request *request)
{
    int64_t wanted = request->count || request->interval > 0 ? request->count : 1, printed = 0;
    uint64_t step = (uint64_t)((request->interval > 0 ? request->interval : 1) * 1e9);
    struct readings readings = {0}, earlier = {0};
    for (uint64_t next = clock_now(); read_all(request, &readings) > 0;) {
        readings_set_rates(&readings, &earlier);
        print(request->format, &readings, printed == 0);
        readings_free(&earlier);
        earlier = readings;
        readings = (struct readings){0};
        /* Keep the beat, but do not hurry to make up for a stall. */
        next = next + step > clock_now() ? next + step : clock_now() + step;
        if (++printed == wanted || fflush(stdout) != 0 || !interval_wait_until(next))
            break;
    }
    readings_free(&readings);
    readings_free(&earlier);
    return printed ? STATUS_OK : STATUS_FAILED;
}

static void write_page(void *request, FILE *out)
{
    struct readings readings = {0};
    read_all(request, &readings);
    counters_write_openmetrics(out, &readings);
    readings_free(&readings);
}

static bool all_have_ended(const struct request *request)
{
    for (size_t i = 0; i < request->processes.count; i++) {
        const struct live_host *host = live_host_of(request->processes.items[i].live);
        if (!host->has_ended(host))
            return false;
    }
    message_note("no process is left to serve");
    return true;
}

static int serve(struct request *request)
{
    struct metrics_server *server = metrics_server_start(request->listen, write_page, request);
    if (!server)
        return STATUS_FAILED;
    while (interval_wait_until(clock_now() + CHECK_NANOSECONDS) && !all_have_ended(request))
        continue;
    metrics_server_stop(server);
    return STATUS_OK;
}

static int run(struct request *request)
{
    for (size_t i = 0; i < request->processes.count; i++) {
        struct watched *process = &request->processes.items[i];
        process->live = live_attach(process->pid);
        if (!process->live)
            return STATUS_FAILED;
    }
    interval_begin();
    return request->listen ? serve(request) : print_repeatedly(request);
}

int cmd_counters(int argc, char **argv)
{
    struct request request = {0};
    parse(argc, argv, &request);
    const char *mistake = find_mistake(&request);
    int status = mistake ? message_usage(argv[0], "%s", mistake) : run(&request);
    for (size_t i = 0; i < request.processes.count; i++) {
        struct live *live = request.processes.items[i].live;
        if (live && live_had_trouble(live))
            status = STATUS_FAILED;
        live_free(live);
    }
    free(request.processes.items);
    return status;
}
