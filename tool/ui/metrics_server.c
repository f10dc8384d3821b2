/* libmicrohttpd is loaded on first use, because it brings GnuTLS, which would slow the start of
 * every other command. */
#include "ui/metrics_server.h"

#include <dlfcn.h>
#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/message.h"

#define LIBRARY "libmicrohttpd.so.12"
#define LOOPBACK "127.0.0.1"

enum {
    MOST_CONNECTIONS = 64,
    IDLE_SECONDS = 30
};

struct metrics_server {
    struct MHD_Daemon *daemon;
    metrics_page_fn *page;
    void *context;
};

static struct {
    __typeof__(MHD_start_daemon) *start_daemon;
    __typeof__(MHD_stop_daemon) *stop_daemon;
    __typeof__(MHD_create_response_from_buffer) *create_response_from_buffer;
    __typeof__(MHD_add_response_header) *add_response_header;
    __typeof__(MHD_queue_response) *queue_response;
    __typeof__(MHD_destroy_response) *destroy_response;
} http;

#define FIND(library, name) (http.name = (__typeof__(http.name))dlsym(library, "MHD_" #name))

static bool load_library(void)
{
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (library && FIND(library, start_daemon) && FIND(library, stop_daemon) &&
        FIND(library, create_response_from_buffer) && FIND(library, add_response_header) &&
        FIND(library, queue_response) && FIND(library, destroy_response))
        return true;
    message_fail("--listen needs libmicrohttpd (libmicrohttpd12 in Debian): %s", dlerror());
    return false;
}

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, const char *type,
                               const char *text)
{
    struct MHD_Response *response =
        http.create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    http.add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
        http.add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    enum MHD_Result result = http.queue_response(connection, status, response);
    http.destroy_response(response);
    return result;
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **request)
{
    (void)version, (void)upload, (void)upload_size, (void)request;
    const struct metrics_server *server = context;
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return respond(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "text/plain", "Use GET.\n");
    if (strcmp(path, "/metrics") != 0)
        return respond(connection, MHD_HTTP_NOT_FOUND, "text/plain", "See /metrics.\n");
    char *page = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&page, &size);
    if (!out)
        return MHD_NO;
    server->page(server->context, out);
    enum MHD_Result result = MHD_NO;
    if (fclose(out) == 0)
        result = respond(connection, MHD_HTTP_OK,
                         "application/openmetrics-text; version=1.0.0; charset=utf-8", page);
    free(page);
    return result;
}

static const char *port_of(const char *address)
{
    const char *colon = strrchr(address, ':');
    return colon ? colon + 1 : address;
}

static char *host_of(const char *address)
{
    size_t length = (size_t)(port_of(address) - address);
    if (length <= 1)
        return xstrdup(LOOPBACK);
    bool bracketed = address[0] == '[' && address[length - 2] == ']';
    return bracketed ? xstrndup(address + 1, length - 3) : xstrndup(address, length - 1);
}

bool metrics_address_is_valid(const char *address)
{
    const char *port = port_of(address);
    size_t digits = strspn(port, "0123456789");
    return digits > 0 && digits <= 5 && !port[digits] && strtol(port, NULL, 10) <= UINT16_MAX;
}

/* Gives -1 with errno. */
static int listen_at(const struct addrinfo *place)
{
    int fd = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(fd, place->ai_addr, place->ai_addrlen) == 0 && listen(fd, MOST_CONNECTIONS) == 0)
        return fd;
    int error = errno;
    close(fd);
    errno = error;
    return -1;
}

static int open_socket(const char *address)
{
    struct addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM}, *places;
    char *host = host_of(address);
    int error = getaddrinfo(host, port_of(address), &hints, &places), fd = -1;
    free(host);
    if (error) {
        message_fail("cannot listen at %s: %s", address, gai_strerror(error));
        return -1;
    }
    for (const struct addrinfo *place = places; place && fd < 0; place = place->ai_next)
        fd = listen_at(place);
    if (fd < 0)
        message_fail("cannot listen at %s: %s; choose another address, or port 0 for any free one",
                     address, strerror(errno));
    freeaddrinfo(places);
    return fd;
}

static void announce(int fd)
{
    struct sockaddr_storage place = {0};
    socklen_t size = sizeof place;
    char host[NI_MAXHOST] = "?", port[NI_MAXSERV] = "?";
    if (getsockname(fd, (struct sockaddr *)&place, &size) == 0)
        getnameinfo((struct sockaddr *)&place, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV);
    message_note(strchr(host, ':') ? "serving http://[%s]:%s/metrics"
                                   : "serving http://%s:%s/metrics",
                 host, port);
}

struct metrics_server *metrics_server_start(const char *address, metrics_page_fn *page,
                                            void *context)
{
    int fd = load_library() ? open_socket(address) : -1;
    if (fd < 0)
        return NULL;
    struct metrics_server *server = xmalloc(sizeof *server);
    *server = (struct metrics_server){.page = page, .context = context};
    server->daemon = http.start_daemon(MHD_USE_AUTO_INTERNAL_THREAD, 0, NULL, NULL, answer, server,
                                       MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT,
                                       (unsigned)MOST_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT,
                                       (unsigned)IDLE_SECONDS, MHD_OPTION_END);
    if (!server->daemon) {
        message_fail("cannot serve at %s: libmicrohttpd did not start", address);
        free(server);
        return NULL;
    }
    announce(fd);
    return server;
}

void metrics_server_stop(struct metrics_server *server)
{
    http.stop_daemon(server->daemon);
    free(server);
}
